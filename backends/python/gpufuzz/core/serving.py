"""Answers the harness, for any runtime with a Python interface."""

import traceback
from collections.abc import Callable
from typing import Protocol

from gpufuzz.core.protocol import PROTOCOL, Channel, Json, UnavailableError, root_cause
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.translator import Executable, translated
from gpufuzz.core.writer import Writer


class Runtime(Protocol):
    def declare(self) -> Json:
        """Returns the fields of the hello message."""

    def prepare(self, program: Executable) -> None:
        """Makes the program the one that runs from now on."""

    def run(self, payload: memoryview, scrub: str, report: Json) -> list[bytes]:
        """Returns the outputs, and adds what else there is to say to `report`.

        Unless it is empty, `scrub` is source that defines scrub(), which has to run first.
        """

    def classify(self, error: Exception) -> str:
        """Returns "rejected" or "out-of-memory"; raises if the runtime is of no further use."""


def answer(request: Json, runtime: Runtime, channel: Channel) -> None:
    report: Json = {"type": "done", "id": request["id"]}
    place = request.get("shared")
    outputs: list[bytes] = []
    try:
        if "error" in request:
            report |= {"type": "rejected", "message": request["error"]}
        elif request["type"] == "prepare":
            runtime.prepare(Executable(**request["executable"]))
            report["type"] = "prepared"
        else:
            inputs = channel.shared[place["offset"] :] if place else memoryview(request["payload"])
            outputs = runtime.run(inputs, request["scrub"], report)
    except Exception as error:
        traceback.print_exc()
        try:
            report |= {"type": runtime.classify(error), "message": root_cause(error)}
        except Exception as fatal:
            # The harness reports the log's last line, and PyTorch ends its errors with advice.
            if "\n" in str(fatal):
                raise SystemExit(root_cause(error)) from fatal
            raise
    channel.send(report, outputs, place)


def serve(
    name: str, writer: type[Writer], start_runtime: Callable[[Options], Runtime], device: str = ""
) -> None:
    """Returns when the harness closes the pipe. Under --worker, that names no `device`."""
    channel = Channel.of_worker()
    if not (start := channel.receive()):
        return
    options = Options(name, start[0]["device"] or device, start[0]["careless"])
    requests = translated(channel, writer, options)
    try:
        runtime = start_runtime(options)
    except UnavailableError as error:
        channel.send({"type": "unavailable", "message": str(error)})
        return
    channel.send({"type": "hello", "protocol": PROTOCOL, "shared_memory": True} | runtime.declare())
    for request in requests:
        answer(request, runtime, channel)
