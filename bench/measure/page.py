"""The parts of a Markdown page that lie between `<!-- measure NAME -->` and `<!-- end NAME -->`."""

import re
from pathlib import Path

BLOCK = re.compile(r"(<!-- measure (?P<name>\w+) -->\n).*?(<!-- end (?P=name) -->)", re.DOTALL)


def names_in(page: Path) -> list[str]:
    return [block["name"] for block in BLOCK.finditer(page.read_text())]


def replace(page: Path, name: str, content: str) -> None:
    """Puts `content` between the markers of `name`, and keeps the rest of the page as it now is."""
    text = page.read_text()
    blocks = [block for block in BLOCK.finditer(text) if block["name"] == name]
    if len(blocks) != 1:
        raise ValueError(f"{page} must have one pair of markers for {name}, but has {len(blocks)}")
    page.write_text(f"{text[:blocks[0].end(1)]}\n{content}\n\n{text[blocks[0].start(3):]}")
