"""What the measuring of one table is given."""

from pathlib import Path
from typing import NamedTuple

from race.contest import Settings

ROOT = Path(__file__).resolve().parents[2]


class Unfit(Exception):
    """A figure is missing, so the page keeps the table that it has."""


class Job(NamedTuple):
    settings: Settings
    page: Path
    models: list[Path]  # Folders, with a subfolder for each model.


def built(label: str) -> Path:
    """Where Bazel puts the program of a label such as //cli:runnel."""
    return ROOT / "bazel-bin" / label.removeprefix("//").replace(":", "/")
