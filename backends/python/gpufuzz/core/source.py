"""Lines of Python, each on the stream that it needs."""

import contextlib
import dataclasses
from collections.abc import Iterator

INDENT = "    "
ANY_STREAM = -1
NO_STREAM = -2  # Outside any block that chooses one.


@dataclasses.dataclass(slots=True)
class Line:
    text: str
    depth: int
    stream: int
    event: str  # If it only records this, it is left out unless something waits for it.


class Source:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.awaited: set[str] = set()
        self.depth = 0

    def add(self, text: str, stream: int = ANY_STREAM, event: str = "") -> None:
        for line in text.split("\n"):
            self.lines.append(Line(line, self.depth, stream, event))

    @contextlib.contextmanager
    def block(self, heading: str) -> Iterator[None]:
        self.add(heading, NO_STREAM)
        self.depth += 1
        before = len(self.lines)
        yield
        if all(line.event for line in self.lines[before:]):
            self.add("pass")
        self.depth -= 1

    def render(self, stream_context: str = "") -> str:
        """Without a `stream_context`, such as "with {stream}:", streams are ignored."""
        text, current, depth = [], NO_STREAM, 0
        for line in self.lines:
            if line.event and line.event not in self.awaited:
                continue
            if line.depth != depth or not stream_context:
                current, depth = NO_STREAM, line.depth
            if stream_context and line.stream not in (ANY_STREAM, current):
                current = line.stream
                if current != NO_STREAM:
                    text.append(INDENT * depth + stream_context.format(stream=f"s{current}"))
            text.append(INDENT * (depth + (current != NO_STREAM)) + line.text)
        return "\n".join(text) + "\n"
