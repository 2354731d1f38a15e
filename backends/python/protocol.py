"""The worker's side of docs/protocol.md, for any runtime with a Python interface."""

import functools
import json
import mmap
import os
import struct
import traceback
from collections.abc import Callable, Sequence
from typing import Any, Protocol

Json = dict[str, Any]

PROTOCOL = 1
FRAME_HEADER = struct.Struct("<IQ")


class UnavailableError(Exception):
    """The runtime or its device is missing."""


class Runtime(Protocol):
    def declare(self) -> Json:
        """Returns the fields of the hello message."""

    def prepare(self, program: Json) -> None:
        """Makes the program the one that runs from now on."""

    def run(self, payload: memoryview, scrub: bool, report: Json) -> list[bytes]:
        """Returns the outputs, and adds what else there is to say to `report`."""

    def classify(self, error: Exception) -> str:
        """Returns "rejected" or "out-of-memory"; raises if the runtime is of no further use."""


class Channel:
    def __init__(self) -> None:
        self.input = os.fdopen(3, "rb")
        self.output = os.fdopen(4, "wb")
        # A compiler that the runtime starts must not keep the pipes open.
        os.set_inheritable(3, False)
        os.set_inheritable(4, False)

    @functools.cached_property
    def shared(self) -> memoryview:
        return memoryview(mmap.mmap(5, 0))

    def receive(self) -> tuple[Json, memoryview]:
        header = self.input.read(FRAME_HEADER.size)
        if len(header) < FRAME_HEADER.size:
            raise SystemExit(0)
        message_size, payload_size = FRAME_HEADER.unpack(header)
        message = json.loads(self.input.read(message_size))
        if place := message.get("shared"):
            return message, self.shared[place["offset"] :][: place["bytes"]]
        return message, memoryview(self.input.read(payload_size))

    def send(self, message: Json, parts: Sequence[bytes] = (), place: Json | None = None) -> None:
        if place and (size := sum(map(len, parts))) <= place["room"]:
            at = place["offset"] + place["bytes"]
            for part in parts:
                self.shared[at : at + len(part)] = part
                at += len(part)
            message, parts = message | {"shared": size}, ()
        text, payload = json.dumps(message).encode(), b"".join(parts)
        self.output.write(FRAME_HEADER.pack(len(text), len(payload)) + text + payload)
        self.output.flush()


def root_cause(error: BaseException) -> str:
    """Returns the line that tells an error from others, which a compiler wraps in much else."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    inner = getattr(error, "inner_exception", None) or error.__cause__
    if compiler := [line for line in lines[1:] if ": error: " in line]:
        return f"the C++ compiler says: {compiler[0].partition(': error: ')[2]}"
    if inner is not None:
        return root_cause(inner)
    # Triton quotes the source first.
    return f"{type(error).__name__}: {lines[-1 if lines[0].startswith('at ') else 0]}"


def serve(start_runtime: Callable[[Json], Runtime]) -> None:
    """Answers the harness until it closes the pipe."""
    channel = Channel()
    try:
        runtime = start_runtime(channel.receive()[0])
    except UnavailableError as error:
        channel.send({"type": "unavailable", "message": str(error)})
        return
    channel.send(
        {"type": "hello", "protocol": PROTOCOL, "shared_memory": True, **runtime.declare()}
    )
    while True:
        request, inputs = channel.receive()
        report: Json = {"type": "done", "id": request["id"]}
        outputs: list[bytes] = []
        try:
            if request["type"] == "prepare":
                runtime.prepare(request)
                report["type"] = "prepared"
            else:
                outputs = runtime.run(inputs, request["scrub"], report)
        except Exception as error:
            traceback.print_exc()
            report["type"] = runtime.classify(error)
            report["message"] = root_cause(error)
        channel.send(report, outputs, request.get("shared"))
