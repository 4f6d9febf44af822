"""Writes scores to a file, in the format that its suffix names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from derain_jax.errors import UserError
from derain_jax.evaluation import page, tables
from derain_jax.io import atomic

_SUFFIXES = (".html", ".md", ".csv")


def check_path(path: Path, *, overwrite: bool) -> None:
    """Called before the scoring, which can take long."""
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise UserError(
            f"{path} can't be a report; name a file that ends in {' '.join(_SUFFIXES)}."
        )
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists; add --overwrite to replace it.")


def write(
    path: Path, data: str, summaries: Sequence[dict[str, Any]], pictures_of: page.PicturesOf
) -> None:
    """`data` names the set, and each of `summaries` scores one model on it."""
    match path.suffix.lower():
        case ".html":
            text = page.report(data, summaries, pictures_of)
        case ".md":
            text = tables.as_markdown(data, summaries)
        case _:
            text = tables.as_csv(summaries)
    atomic.write_bytes(path, text.encode(errors="replace"))  # A file's name may not be Unicode.
