"""The shipped models: an Orbax export in a folder of each name, and its model card beside it."""

import re
from pathlib import Path

DEFAULT = "wiper-s"
_FOLDER = Path(__file__).parent


def names() -> list[str]:
    return sorted(card.stem for card in _FOLDER.glob("*.md"))


def path_of(name: str) -> Path:
    return _FOLDER / name


def scores_of(name: str) -> tuple[str, dict[str, str]]:
    """From the card's Scores section: the protocol, and the column that `name` heads, by row."""
    section = (_FOLDER / f"{name}.md").read_text("utf-8").partition("## Scores")[2]
    protocol = re.findall(r"protocol `(\w+)`", section, re.IGNORECASE)[0]
    table = re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE)[0]
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    return protocol, {row[1]: row[header.index(name)] for row in rows}
