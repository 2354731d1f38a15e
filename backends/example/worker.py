#!/usr/bin/env python3
"""A whole gpufuzz worker in one file, to copy when you plug in your own runtime.

Its "runtime" is Python's lists. Replace the functions under "The runtime", declare what
yours has, and try it:

    gpufuzz doctor --worker 'python3 worker.py'
    gpufuzz --worker 'python3 worker.py' --time 10s

Only input, add and output are needed for a campaign. docs/protocol.md has every message.
"""

import json
import math
import operator
import os
import struct
from collections.abc import Callable
from typing import Any, BinaryIO

Json = dict[str, Any]

# The runtime

Array = list[Any]

FORMATS = {"i32": "i", "i64": "q", "f64": "d"}
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "neg": operator.neg,
    "abs": abs,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
}

HELLO = {
    "type": "hello",
    "protocol": 1,
    "name": "example",
    "versions": {"example": "1"},
    "dtypes": list(FORMATS),
    "ops": {op: list(FORMATS) for op in [*ELEMENTWISE, "fill", "reshape", "broadcast", "fold"]},
    "stress": ["early-release"],
}


def upload(data: bytes, dtype: str) -> Array:
    return [value for (value,) in struct.iter_unpack("<" + FORMATS[dtype], data)]


def download(array: Array, dtype: str) -> bytes:
    return struct.pack(f"<{len(array)}{FORMATS[dtype]}", *array)


def least(line: Array) -> Any:
    return math.nan if any(map(math.isnan, line)) else min(line)


def greatest(line: Array) -> Any:
    return math.nan if any(map(math.isnan, line)) else max(line)


def compute(statement: Json, operands: list[Array], shapes: list[list[int]]) -> Array:
    op, shape = statement["op"], statement["shape"]
    if op in ELEMENTWISE:
        return list(map(ELEMENTWISE[op], *operands))
    if op == "fill":
        value = statement["value"]
        return [float(value) if statement["dtype"] == "f64" else int(value)] * math.prod(shape)
    if op == "reshape":
        return operands[0]
    if op == "broadcast":
        places = [0]
        for axis, extent in enumerate(shape):
            kept = axis in statement["axes"]
            places = [p * extent + i if kept else p for p in places for i in range(extent)]
        return [operands[0][place] for place in places]
    if op == "fold":
        combiners: dict[str, Callable[..., Any]] = {"add": sum, "min": least, "max": greatest}
        axis = statement["axis"]
        inner = math.prod(shapes[0][axis + 1 :])
        slab = shapes[0][axis] * inner
        return [
            combiners[statement["with"]](operands[0][outer * slab + i : (outer + 1) * slab : inner])
            for outer in range(math.prod(shapes[0][:axis]))
            for i in range(inner)
        ]
    raise NotImplementedError(op)


# Running a program


def run(statements: list[Json], inputs: bytes) -> tuple[bytes, Json]:
    """Returns the outputs' bytes, and how often each stress mode took effect."""
    arrays: dict[str, Array] = {}
    definitions = {statement["name"]: statement for statement in statements if "name" in statement}
    outputs = []
    released = 0
    for statement in statements:
        op, args = statement["op"], statement.get("args", [])
        if op == "input":
            data = inputs[statement["offset"] : statement["offset"] + statement["bytes"]]
            arrays[statement["name"]] = upload(data, statement["dtype"])
        elif op == "output":
            outputs += [download(arrays[name], definitions[name]["dtype"]) for name in args]
        elif op == "drop":
            del arrays[args[0]]
            released += 1
        elif op == "collect":
            pass  # Reference counts have freed everything; a runtime with a collector runs it here.
        else:
            operands = [arrays[name] for name in args]
            shapes = [definitions[name]["shape"] for name in args]
            arrays[statement["name"]] = compute(statement, operands, shapes)
    return b"".join(outputs), {"early-release": released}


# The protocol

HEADER = struct.Struct("<IQ")


def send(pipe: BinaryIO, message: Json, payload: bytes = b"") -> None:
    text = json.dumps(message).encode()
    pipe.write(HEADER.pack(len(text), len(payload)) + text + payload)
    pipe.flush()


def main() -> None:
    requests, replies = os.fdopen(3, "rb"), os.fdopen(4, "wb")
    statements: list[Json] = []
    while header := requests.read(HEADER.size):
        message_size, payload_size = HEADER.unpack(header)
        request = json.loads(requests.read(message_size))
        inputs = requests.read(payload_size)
        if request["type"] == "start":
            send(replies, HELLO)
        elif request["type"] == "prepare":
            statements = request["statements"]  # A runtime with a compiler compiles here.
            send(replies, {"type": "prepared", "id": request["id"]})
        else:
            try:
                outputs, stress = run(statements, inputs)
            except Exception as error:
                send(replies, {"type": "rejected", "id": request["id"], "message": repr(error)})
            else:
                send(replies, {"type": "done", "id": request["id"], "stress": stress}, outputs)


if __name__ == "__main__":
    main()
