"""Self-contained HTML: before-and-after sliders, and the report that holds them."""

import base64
import statistics
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from derain_jax.evaluation.protocols import PROTOCOLS
from derain_jax.evaluation.tables import mean_rows
from derain_jax.io.images import encode_rgb
from derain_jax.ops.pixels import convert

_SHOWN = 3
# Larger images are cropped, since shrinking them would hide the streaks.
_MAX_SIDE = 800
SLIDER_STYLE = """
.slider { --split: 50%; position: relative; width: fit-content; max-width: 100%; }
.slider img { display: block; max-width: 100%; }
.slider .before { position: absolute; inset: 0; clip-path: inset(0 calc(100% - var(--split)) 0 0); }
.slider input { position: absolute; inset: 0; width: 100%; height: 100%; margin: 0; opacity: 0;
  cursor: ew-resize; }
.slider::after { content: ""; position: absolute; top: 0; bottom: 0; left: var(--split);
  border-left: 2px solid white; box-shadow: 0 0 3px black; pointer-events: none; }
.slider:has(:focus-visible) { outline: 3px solid Highlight; }
"""
_PAGE_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
body { max-width: 90rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #8886; text-align: right; }
td { white-space: nowrap; }
tr > :first-child { text-align: left; white-space: normal; }
details { overflow-x: auto; }
.row { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(16rem, 1fr)); }
.row, figure { margin: 0; justify-items: start; }
figure > img { display: block; max-width: 100%; }
"""

# From an image's position in the set: its rainy pixels, each model's result, and the clean pixels.
PicturesOf = Callable[[int], Sequence[np.ndarray]]


def slider(before: np.ndarray, after: np.ndarray) -> str:
    """Shows `before` to the left of a line that the reader drags. It needs `SLIDER_STYLE`."""
    return (
        f'<div class="slider">{_image(after, "after")}{_image(before, "before")}'
        '<input type="range" aria-label="Share of the input shown" autocomplete="off" '
        "oninput=\"this.parentNode.style.setProperty('--split', this.value + '%')\"></div>"
    )


def report(data: str, summaries: Sequence[dict[str, Any]], pictures_of: PicturesOf) -> str:
    count, protocol = summaries[0]["count"], summaries[0]["protocol"]
    by_image = list(zip(*(summary["images"] for summary in summaries), strict=True))
    order = sorted(range(count), key=lambda i: -statistics.fmean(s["psnr"] for s in by_image[i]))
    shown = min(_SHOWN, (count + 1) // 2)
    names = [summary["name"] for summary in summaries]
    sections = [
        f"<h2>{title}</h2>" + "".join(_figures(names, by_image[i], pictures_of(i)) for i in chosen)
        for title, chosen in (("Best", order[:shown]), ("Worst", order[shown:][::-1][:shown]))
        if chosen
    ]
    rows = ((s[0]["name"], _scores(s[0], "input_"), *map(_scores, s)) for s in by_image)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Scores on {escape(data)}</title><style>{_PAGE_STYLE}{SLIDER_STYLE}</style>
<h1>Scores on {escape(data)}</h1>
<p>{count} images. Protocol <code>{protocol}</code>: {PROTOCOLS[protocol]}.</p>
{_table(("Model", "PSNR (dB)", "SSIM"), mean_rows(summaries))}
<p>Images are ranked by the models' mean PSNR. Drag a line: the input is on its left, and the result
on its right. Pictures are JPEG copies of the central {_MAX_SIDE} pixels at most.</p>
{"".join(sections)}
<h2>Every image</h2>
<details><summary>PSNR / SSIM</summary>{_table(("Image", "Input", *names), rows)}</details>
</html>
"""


def _figures(
    models: Sequence[str], scores: Sequence[dict[str, Any]], pictures: Sequence[np.ndarray]
) -> str:
    rainy, *results, clean = map(_centre, pictures)
    figures = [
        (slider(rainy, result), f"{escape(model)}: {_scores(score)}")
        for model, score, result in zip(models, scores, results, strict=True)
    ]
    figures.append((_image(clean, "clean"), f"Clean. The input: {_scores(scores[0], 'input_')}"))
    row = "".join(f"<figure>{x}<figcaption>{text}</figcaption></figure>" for x, text in figures)
    return f'<h3>{escape(scores[0]["name"])}</h3><div class="row">{row}</div>\n'


def _centre(pixels: np.ndarray) -> np.ndarray:
    top, left = (max(0, length - _MAX_SIDE) // 2 for length in pixels.shape[:2])
    return pixels[top : top + _MAX_SIDE, left : left + _MAX_SIDE]


def _scores(image: dict[str, Any], prefix: str = "") -> str:
    return f"{image[prefix + 'psnr']:.2f} / {image[prefix + 'ssim']:.4f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def _image(pixels: np.ndarray, role: str) -> str:
    data = base64.b64encode(encode_rgb(convert(pixels, np.uint8), ".jpg", Q=92)).decode()
    return f'<img class="{role}" alt="{role}" src="data:image/jpeg;base64,{data}">'
