"""The frames of docs/protocol.md, as a worker reads and writes them."""

import functools
import json
import mmap
import os
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

Json = dict[str, Any]

PROTOCOL = 1
FRAME_HEADER = struct.Struct("<IQ")


class UnavailableError(Exception):
    """The runtime or its device is missing."""


class Channel:
    def __init__(self, reading: BinaryIO, writing: BinaryIO) -> None:
        self.input, self.output = reading, writing

    @classmethod
    def of_worker(cls) -> "Channel":
        # A compiler that the runtime starts must not keep the pipes open.
        os.set_inheritable(3, False)
        os.set_inheritable(4, False)
        return cls(os.fdopen(3, "rb"), os.fdopen(4, "wb"))

    @functools.cached_property
    def shared(self) -> memoryview:
        return memoryview(mmap.mmap(5, 0))

    def receive(self) -> tuple[Json, bytes] | None:
        """Returns None once the harness has closed the pipe."""
        header = self.input.read(FRAME_HEADER.size)
        if len(header) < FRAME_HEADER.size:
            return None
        message_size, payload_size = FRAME_HEADER.unpack(header)
        return json.loads(self.input.read(message_size)), self.input.read(payload_size)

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
