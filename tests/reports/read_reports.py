"""Prints, as JSON, what other people's parsers find in the reports of the folder that is named."""

import csv
import json
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree


class Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.links: list[str] = []
        self.commands: list[str] = []
        self.text = ""
        self.in_command = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        self.links += [value or "" for name, value in attrs if name in ("href", "src")]
        self.in_command = ("class", "command") in attrs

    def handle_data(self, data: str) -> None:
        self.text += data
        if self.in_command:
            self.commands.append(data)
        self.in_command = False


def prose_of(markdown: str) -> str:
    """What lies outside the code blocks. One ends at a fence as long as the one that opened it."""
    prose, fence = [], ""
    for line in markdown.splitlines():
        ticks = line.strip()
        if fence:
            fence = "" if ticks.startswith(fence) and not ticks.strip("`") else fence
        elif ticks.startswith("```"):
            fence = ticks
        else:
            prose.append(line)
    return "\n".join(prose)


def main() -> None:
    folder = Path(sys.argv[1])
    page = Page()
    page.feed((folder / "report.html").read_text("utf-8"))
    suite = ElementTree.parse(folder / "junit.xml").getroot()[0]
    with (folder / "findings.csv").open(encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table))
    found = {
        "tags": sorted(page.tags),
        "links": page.links,
        "commands": page.commands,
        "page": page.text,
        "suite": suite.attrib,
        "tests": [{**test.attrib, "result": test[0].tag, "text": test[0].text} for test in suite],
        "rows": rows,
        "prose": prose_of((folder / "summary.md").read_text("utf-8")),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
