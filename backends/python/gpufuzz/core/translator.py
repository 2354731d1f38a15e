"""Turns each program that the harness sends into Python code."""

import contextlib
import marshal
import multiprocessing.connection
import os
import traceback
import types
from collections.abc import Iterator
from typing import NamedTuple

from gpufuzz.core.protocol import Channel, Json, root_cause
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.writer import Writer


class Executable(NamedTuple):
    """What a worker needs of a Script, in types that `marshal` knows."""

    functions: dict[str, str]
    run: str | types.CodeType
    inputs: list[tuple[int, int, str, tuple[int, ...]]]  # Start and end in the payload, and type.
    outputs: list[tuple[str, tuple[int, ...]]]
    counts: dict[str, int]
    cap: int | None
    has_cycles: bool
    has_graphs: bool
    has_huge: bool
    has_stalls: bool


def executable_of(writer: Writer) -> Executable:
    script = writer.write()
    outputs = [script.flow.values[name] for name in script.flow.outputs]
    return Executable(
        script.functions,
        script.run,
        [
            (s["offset"], s["offset"] + s["bytes"], s["dtype"], tuple(s["shape"]))
            for s in script.flow.inputs
        ],
        [(s["dtype"], tuple(s["shape"])) for s in outputs],
        dict(script.counts),
        writer.settings.get("cap"),
        script.has_cycles,
        writer.has_graphs,
        script.has_huge,
        writer.has_stalls,
    )


def written(channel: Channel, writer_type: type[Writer], options: Options) -> Iterator[Json]:
    """Yields each request. One that cannot be served has an `error`."""
    writer = None
    while received := channel.receive():
        request, payload = received
        try:
            if request["type"] == "prepare":
                program, request, writer = request, {"type": "prepare", "id": request["id"]}, None
                fresh = writer_type(program, options)
                request["executable"], writer = executable_of(fresh)._asdict(), fresh
            elif writer is None:
                request["error"] = "no program is prepared"
            else:
                request["payload"] = payload
                request["scrub"] = writer.write_scrub() if request["scrub"] else ""
        except Exception as error:
            traceback.print_exc()
            request["error"] = root_cause(error)
        yield request


def compiled(request: Json) -> Json:
    # If it fails, it fails again when the worker runs the source, and is reported there.
    with contextlib.suppress(SyntaxError):
        if program := request.get("executable"):
            program["run"] = compile(program["run"], "<string>", "exec")
    return request


def received_from(pipe: multiprocessing.connection.Connection) -> Iterator[Json]:
    try:
        while True:
            yield marshal.loads(pipe.recv_bytes())
    except EOFError:
        return


def in_own_process(requests: Iterator[Json], channel: Channel) -> Iterator[Json]:
    reading, writing = multiprocessing.connection.Pipe(duplex=False)
    if os.fork() == 0:
        try:
            reading.close()
            channel.output.close()  # The harness learns from that pipe that the worker has died.
            for request in requests:
                writing.send_bytes(marshal.dumps(request))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    writing.close()
    return received_from(reading)


def translated(channel: Channel, writer: type[Writer], options: Options) -> Iterator[Json]:
    """It may fork, so call it before a runtime is imported.

    Writing a program and compiling it each take about as long as running it op by op. A GPU's
    workers leave cores to spare, so there each has a process of its own.
    """
    requests = written(channel, writer, options)
    if not (options.on_gpu and "in_flight" in writer.declared(options)):
        return requests
    return in_own_process(map(compiled, in_own_process(requests, channel)), channel)
