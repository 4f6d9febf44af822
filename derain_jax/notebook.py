"""What the Colab notebooks call. It needs IPython and Matplotlib, which Colab has."""

import json
import signal
import subprocess
import sys
from html import escape
from pathlib import Path
from typing import Any

from derain_jax.errors import UserError


def run(*words: object) -> None:
    """Runs a `derain-jax` command and shows its output. No shell sees the words.

    A process of its own frees the accelerator when it ends, which the notebook's would not.
    """
    with subprocess.Popen(
        [sys.executable, "-m", "derain_jax", *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,  # Or it might get one interrupt twice, and stop without saving.
    ) as process:
        try:
            _relay(process)
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)
            _relay(process)
            raise
    if process.returncode:
        raise UserError(f"derain-jax {words[0]} failed; its message is above.")


def _relay(process: Any) -> None:
    for line in process.stdout:
        if line.strip():
            print(line, end="", flush=True)


def show_before_after(before: str | Path, after: str | Path) -> None:
    """Shows two photos under a slider."""
    from derain_jax.evaluation.page import SLIDER_STYLE, slider
    from derain_jax.io.images import read_rgb

    pictures = (read_rgb(Path(path)) for path in (before, after))
    _show(f"<style>{SLIDER_STYLE}</style><p>{escape(str(before))}</p>{slider(*pictures)}")


def show_report(path: str | Path) -> None:
    page = escape(Path(path).read_text("utf-8"))
    _show(f'<div><iframe srcdoc="{page}" width="100%" height="800"></iframe></div>')


def _show(html: str) -> None:
    from IPython.display import HTML, display

    display(HTML(html))


def plot_curves(workdir: str | Path) -> None:
    """Plots a run's training loss and validation PSNR."""
    from matplotlib import pyplot

    # The piece after the last newline is empty, or a line that a disconnect cut short.
    texts = Path(workdir, "metrics.jsonl").read_text("utf-8").split("\n")[:-1]
    lines = [json.loads(text) for text in texts]
    _, (left, right) = pyplot.subplots(1, 2, figsize=(11, 3.5), layout="constrained")
    for axes, key, label in (
        (left, "loss", "training loss"),
        (right, "psnr", "validation PSNR (dB)"),
        (right, "input_psnr", "the input's"),
    ):
        points = [line for line in lines if line.get(key) is not None]
        axes.plot([p["step"] for p in points], [p[key] for p in points], ".-", label=label)
        axes.set_xlabel("step")
        axes.legend()
    pyplot.show()
