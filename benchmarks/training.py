"""The cases that prepare data and run `train`."""

import contextlib
import json
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.library import TUNINGS
from benchmarks.table import Row
from benchmarks.timing import Timing, race, time_process

# The batch and the patch's side on CPU, where a recipe's own would take minutes a step.
_CPU_BATCHES = {"prenet": (18, 100), "pyramid": (4, 96), "hdrnet": (8, 512), "wiper_s": (32, 64)}
# Steps between log lines. The first stretch compiles and fills the pool, so it is not counted.
_CPU_STRETCHES = {"prenet": 1, "pyramid": 4, "hdrnet": 15, "wiper_s": 40}
_PIECE_SECONDS = 540


def _words(config: str, workdir: Path, settings: dict[str, Any]) -> list[Any]:
    flags = (f"--config.{key}={value}" for key, value in settings.items())
    return ["-m", "derain_jax.train", "--config", config, "--workdir", workdir, *flags]


def _step_seconds(workdir: Path) -> list[float]:
    """For each logged stretch of steps."""
    lines = map(json.loads, (workdir / "metrics.jsonl").read_text("utf-8").splitlines())
    return [1 / line["steps_per_second"] for line in lines if "steps_per_second" in line]


def training(bench: Bench) -> Iterator[Row]:
    count = bench.pick(100, 4)
    pairs = inputs.write_pairs(bench.folder / "training", count)
    (timing,) = race(("ours", "preparation", pairs), rounds=1, warm_ups=1)
    yield Row(f"Preparing {count} pairs", timing)

    for config in bench.pick(bench.configs, ["prenet"]):
        size, side = bench.pick(_CPU_BATCHES[config], (2, 16))
        settings = {"data.dir": str(pairs), "loss.perceptual": "0", "data.validation_images": "1"}
        if bench.on_cpu or bench.small:
            settings |= {"train.batch_size": str(size), "data.patch_size": str(side)}
        stretch = bench.pick(_CPU_STRETCHES[config] if bench.on_cpu else 100, 1)
        settings |= {"train.log_every": str(stretch), "train.steps": str(4 * stretch)}
        workdir = bench.folder / f"{config}_run"
        process = time_process(_words(config, workdir, settings))
        loop = Timing(statistics.median(_step_seconds(workdir)[1:]), process.megabytes)

        entries = {"the step alone": ("ours", "training_step", config, settings)}
        if config == "prenet":
            # Compiling a backward pass for a CPU takes PyTorch longer than this case may.
            tunings = TUNINGS[:1] if bench.on_cpu else TUNINGS[1:]
            for tuning in ((), *bench.pick(tunings, ())):
                name = ", ".join(("PyTorch", *tuning)) if tuning else "eager PyTorch"
                entries[name] = ("peers", "training_step", size, side, tuning)
        bare, *others = race(*entries.values(), rounds=3 if bench.on_cpu else 50, warm_ups=1)
        task = f"`{config}`: a step of `train`" + f", {size}×{side}×{side}" * bench.on_cpu
        note = f"data and logs take {max(0, 1 - bare.seconds / loop.seconds):.0%}"
        yield Row(task, loop, "the step alone", bare.seconds, note)
        for name, timing in zip(list(entries)[1:], others, strict=True):
            yield Row(task, loop, name, timing.seconds)

        if config == "prenet" and not bench.small:
            (exact,) = race(
                ("ours", "training_step", config, settings | {"train.precision": "float32"}),
                rounds=3,
                warm_ups=1,
            )
            yield Row(
                "`prenet`: the step alone, float32", exact, "eager PyTorch", others[0].seconds
            )


def schedule(bench: Bench) -> Iterator[Row]:
    """The pyramid's published Rain800 recipe. It stops after nine minutes, and resumes."""
    if bench.small:
        data, workdir = inputs.write_pairs(bench.folder / "schedule", 2), bench.folder / "whole"
        settings = {"train.steps": 2, "train.batch_size": 2, "data.patch_size": 16}
        settings |= {"loss.perceptual": 0, "model.scales": 1, "model.blocks": 1}
    elif bench.rain800:
        data, workdir, settings = bench.rain800, Path("runs/benchmark_pyramid"), {}
    else:
        print("Skipped: give --rain800 DIR.", file=sys.stderr)
        return
    settings |= {"data.dir": data, "train.log_every": (every := bench.pick(100, 1))}
    command = [sys.executable, *map(str, _words("pyramid_rain800", workdir, settings))]
    with subprocess.Popen(command) as process, contextlib.suppress(subprocess.TimeoutExpired):
        try:
            process.wait(_PIECE_SECONDS)
        finally:
            process.send_signal(signal.SIGINT)
    if process.returncode == 128 + signal.SIGINT:
        print("Saved. Run this case again to go on.", file=sys.stderr)
        return
    if process.returncode:
        raise RuntimeError("Training failed; its message is above.")
    scoring = ["-m", "derain_jax.evaluate", "--data", data, "--model", workdir, "--json"]
    psnr = json.loads(subprocess.check_output([sys.executable, *scoring]))["psnr"]
    seconds = Timing(every * sum(_step_seconds(workdir)))
    yield Row("`pyramid_rain800`, all steps", seconds, note=f"{psnr:.2f} dB, protocol `y`")
