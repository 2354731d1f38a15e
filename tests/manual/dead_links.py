"""Prints each relative link in a folder's Markdown files that leads to no file or no heading."""

import re
import sys
from pathlib import Path


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def main() -> None:
    links = 0
    for page in sorted(Path(sys.argv[1]).rglob("*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
            links += 1
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                print(f"{page.name}: {link}")
    print(f"{links} links")


if __name__ == "__main__":
    main()
