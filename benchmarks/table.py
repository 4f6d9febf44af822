"""Timings as Markdown, and their place in the manual."""

import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.timing import Timing
from derain_jax import machine

_DOCS = Path(__file__).parent.parent / "docs"
HEADER = "| Task | Seconds | Peak MB | Beside | Its seconds | Its time ÷ ours | Note |\n" + (
    "|---|---:|---:|---|---:|---:|---|"
)


class Row(NamedTuple):
    task: str
    ours: Timing
    peer: str = ""
    theirs: float | None = None
    note: str = ""

    def __str__(self) -> str:
        seconds, megabytes = self.ours
        compared = (
            [f"{self.theirs:.3g}", f"{self.theirs / seconds:.2f}"] if self.theirs else [""] * 2
        )
        memory = f"{megabytes:,.0f}" if megabytes else ""
        cells = [self.task, f"{seconds:.3g}", memory, self.peer, *compared, self.note]
        return f"| {' | '.join(cells)} |"


def describe(about: dict[str, Any]) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))
    hardware = f"{machine.cores()} cores of {processor[0] if processor else platform.machine()}"
    hardware += " with AVX-512 BF16" * machine.multiplies_bfloat16()
    hardware += f", and {about['device']}" * (about["platform"] != "cpu")
    libraries = (f"{name} {version(name)}" for name in ("jax", "torch", "onnxruntime"))
    ceilings = (f"{rate / 1e9:,.0f} GFLOP/s in {name}" for name, rate in about["ceilings"].items())
    return (
        f"{hardware}. Python {platform.python_version()}, {', '.join(libraries)}.\n"
        f"The ceiling, a large matrix product, is {' and '.join(ceilings)}."
    )


def write(about: dict[str, Any], case: str, rows: Iterable[Row]) -> None:
    """Replaces these rows on the device's page, and keeps the others."""
    path = _DOCS / f"speed-{about['platform']}.md"
    _, *sections = re.split(r"(?m)^## ", path.read_text("utf-8") if path.exists() else "")
    kept = {section.partition("\n")[0]: section.strip() for section in sections}
    lines = [*kept.get(case, "").splitlines()[4:], *map(str, rows)]
    by_task_and_peer = {tuple(line.split("|")[1:5:3]): line for line in lines}
    kept[case] = "\n".join([f"{case}\n", HEADER, *by_task_and_peer.values()])
    top = (
        f"# Speed on {about['platform'].upper()}\n\n`python -m benchmarks` writes this page, and "
        f"[Performance](performance.md) explains it.\n\n{describe(about)}"
    )
    path.write_text("\n\n## ".join([top, *kept.values()]) + "\n", "utf-8")
