"""The example worker, with bugs and quirks that its arguments or $BUGS switch on.

A bug is written as conditions and a symptom, such as "mul,f64,long:wrong". Where several bugs apply
to a statement, the last one decides. Without arguments and with $LIST_BUGS, this prints a set of
bugs that share ops, and differ in type, attribute, size, hint or symptom.
"""

import importlib.util
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any

SIMILAR_BUGS = [
    "add,i32,inplace:wrong",
    "add,i64,inplace:wrong",
    "add,f64,inplace:wrong",
    "add,f64,inplace:slight",
    "add,i32,long:wrong",
    "add,i64,long:wrong",
    "add,f64,scalar:wrong",
    "add,f64,long:slight",
    "mul,i32:wrong",
    "mul,i64:wrong",
    "mul,f64:wrong",
    "mul,f64:slight",
    "mul,i64:error-2",
    "mul,i64:error-700",
    "sub,short:wrong",
    "sub,long:wrong",
    "sub,matrix:error-2",
    "sub,inplace:error-700",
    "sub,scalar:crash",
    "fold,with=min:wrong",
    "fold,with=max:wrong",
    "fold,with=add,i64:wrong",
    "fold,with=add,f64:wrong",
    "fold,with=add,f64:slight",
    "fold,with=min:error-2",
    "fold,axis=1:error-700",
    "neg,i32:wrong",
    "neg,f64,long:wrong",
    "neg,f64,short:wrong",
    "neg,inplace:error-2",
    "abs,i32:error-2",
    "abs,i32:error-700",
    "abs,f64:error-2",
    "abs,i64:wrong",
]

spec = importlib.util.spec_from_file_location(
    "example", Path(__file__).resolve().parents[3] / "backends/example/worker.py"
)
assert spec and spec.loader
example: Any = importlib.util.module_from_spec(spec)
spec.loader.exec_module(example)

words = sys.argv[1:] + os.environ.get("BUGS", "").split()
bugs = [word.split(":") for word in words if ":" in word]
right_compute, right_run, right_send = example.compute, example.run, example.send
runs = 0


def traits(statement: Any, shapes: list[list[int]]) -> set[str]:
    shape = shapes[0] if shapes else statement["shape"]
    size = math.prod(shape)
    found = {"any", statement["op"], statement["dtype"], *statement.get("hints", [])}
    found |= {f"{key}={statement[key]}" for key in ("with", "axis") if key in statement}
    sizes = {"long": size > 100, "short": 0 < size < 10, "scalar": not shape}
    return found | {name for name, holds in (sizes | {"matrix": len(shape) == 2}).items() if holds}


def compute(statement: Any, operands: Any, shapes: list[list[int]]) -> Any:
    result = right_compute(statement, operands, shapes)
    has = traits(statement, shapes)
    symptoms = [symptom for needs, symptom in bugs if has.issuperset(needs.split(","))]
    symptom = symptoms[-1] if symptoms else ""
    if symptom.startswith("error-"):
        size = len(result) * 8
        raise RuntimeError(f"CUDA error {symptom[6:]} at {id(result):#x}, for {size} bytes")
    if symptom == "uncaught":
        print("  what():  CUDA error: misaligned address\nframe #0: _start", file=sys.stderr)
        os.abort()
    if symptom == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if symptom == "hang":
        time.sleep(600)
    if symptom == "slight":
        return [value * (1 + 1e-6) for value in result]
    return [42 if value != 42 else 7 for value in result] if symptom == "wrong" else result


def run(statements: list[Any], inputs: Any) -> Any:
    global runs
    runs += 1
    if "one-error" in words and runs == 30 and not Path("failed-once").exists():
        Path("failed-once").touch()
        raise RuntimeError("an illegal memory access was encountered")
    if "tires" in words and runs > 60:
        raise RuntimeError("the pool is exhausted")
    outputs, stress = right_run([s for s in statements if s["op"] != "stall"], inputs)
    if "races" in words and any(outputs):
        lucky = not Path("failed-once").exists()
        Path("failed-once").touch()
        if lucky or any(s["op"] == "stall" for s in statements):
            outputs = bytes(len(outputs))
    return outputs, stress


def send(pipe: IO[bytes], message: Any, payload: bytes = b"") -> None:
    if "full-card" in words and message["type"] == "done" and runs > 1:
        message, payload = {"type": "out-of-memory", "id": message["id"], "message": "full"}, b""
    right_send(pipe, message, payload)


if "LIST_BUGS" in os.environ:
    print(*SIMILAR_BUGS)
    sys.exit()
example.HELLO |= {"name": "other" if "renamed" in words else "buggy", "hints": ["inplace"]}
if "ignores-stalls" in words:
    example.HELLO["stress"].append("stall")
if "full-card" in words:
    example.HELLO |= {"free_memory": 1000, "overhead": 2000}
if "impatient" in words:
    example.HELLO |= {"prepare_seconds": 1, "run_seconds": 1}
if "has-child" in words:
    subprocess.Popen(["sleep", "60"], pass_fds=(3, 4))
vars(example).update(compute=compute, run=run, send=send)
example.main()
