"""Scores as Markdown and CSV, in which names stay text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from derain_jax.evaluation.scores import FIELDS

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = tuple("=+-@\t\r\n")


def mean_rows(summaries: Sequence[dict[str, Any]]) -> list[tuple[str, str, str]]:
    """The name, PSNR and SSIM of the input, and then of each summary."""
    rows = [("Input", summaries[0]["input_psnr"], summaries[0]["input_ssim"])]
    rows += [(summary["name"], summary["psnr"], summary["ssim"]) for summary in summaries]
    return [(name, f"{psnr:.2f}", f"{ssim:.4f}") for name, psnr, ssim in rows]


def as_markdown(data: str, summaries: Sequence[dict[str, Any]]) -> str:
    caption = "{}: {count} images, protocol `{protocol}`.".format(_literal(data), **summaries[0])
    rows = (f"| {_literal(name)} | {psnr} | {ssim} |" for name, psnr, ssim in mean_rows(summaries))
    return "\n".join([caption, "", "| Model | PSNR (dB) | SSIM |", "|---|---:|---:|", *rows, ""])


def as_csv(summaries: Sequence[dict[str, Any]]) -> str:
    """A row for each model's means, in which `image` is empty, and then one for each image."""
    rows = [(summary, "", summary) for summary in summaries]
    rows += [(s, image["name"], image) for s in summaries for image in s["images"]]
    writer = csv.writer(stream := io.StringIO())
    writer.writerow(("model", "image", "protocol", *FIELDS))
    for summary, image, values in rows:
        names = (summary["name"], image)
        cells = ("'" * name.lstrip(" ").startswith(_FORMULA_STARTS) + name for name in names)
        writer.writerow((*cells, summary["protocol"], *(values[field] for field in FIELDS)))
    text = stream.getvalue()
    return text if text.isascii() else "\ufeff" + text  # Excel needs the mark to read UTF-8.


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!@:])", r"\\\1", " ".join(text.splitlines()))
