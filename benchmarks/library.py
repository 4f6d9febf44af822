"""The cases that call models from Python."""

import math
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.table import Row
from benchmarks.timing import Timing, race

TUNINGS = (("channels last", "bfloat16"), ("channels last", "bfloat16", "compiled"))
_TUNED_SIZE = (481, 321)


def _name(size: tuple[int, int]) -> str:
    return "{}×{}".format(*size)


def peers(bench: Bench) -> Iterator[Row]:
    size = bench.pick(_TUNED_SIZE if bench.on_cpu else (1920, 1080), (64, 48))
    tunings = bench.pick(TUNINGS, TUNINGS[:1])
    others = {
        "eager PyTorch": ("peers", "inference", size),
        "ONNX Runtime": ("peers", "onnx_runtime", size),
        **{", ".join(("PyTorch", *t)): ("peers", "inference", size, t) for t in tunings},
    }
    derainers = [config for config in bench.configs if config != "hdrnet"]
    variants = [(config, precision) for config in derainers for precision in ("float32", "fast")]
    exported, *times = race(
        ("ours", "in_onnx_runtime", bench.folder / "prenet", size),
        *others.values(),
        *(("ours", "loaded", bench.folder / config, size, kind) for config, kind in variants),
        rounds=bench.pick(7, 1),
    )
    theirs = {name: timing.seconds for name, timing in zip(others, times, strict=False)}
    for (config, precision), timing in zip(variants, times[len(others) :], strict=True):
        dtype = "bfloat16" if precision == "fast" else "float32"
        share = bench.share_of_ceiling(config, math.prod(size), timing.seconds, dtype)
        names = list(others)[2:] if precision == "fast" else list(others)[:2]
        for name in names if config == "prenet" else [next(iter(others))]:
            task = f"`{config}`, {precision}, {_name(size)}"
            yield Row(task, timing, f"PReNet in {name}", theirs[name], share)
    yield Row("`prenet`, our ONNX export", exported, "PyTorch's export", theirs["ONNX Runtime"])


def sizes(bench: Bench) -> Iterator[Row]:
    usual = bench.pick([(64, 64), (333, 517), (905, 640), (1920, 1080)], [(40, 64)])
    huge = bench.pick((6000, 4000), (150, 100))
    for config in bench.configs[: bench.pick(None, 1)]:
        entries = [
            ("ours", "loaded", bench.folder / config, s) for s in (_TUNED_SIZE, *usual, huge)
        ]
        tuned, *times = race(*entries[:-1], rounds=bench.pick(2, 1), warm_ups=1)
        # A model that takes minutes is run once, and its few seconds of compiling count.
        quick = tuned.seconds < 0.2
        times += race(entries[-1], rounds=1, warm_ups=int(quick))
        for size, timing in zip((*usual, huge), times, strict=True):
            scaled = tuned.seconds * math.prod(size) / math.prod(_TUNED_SIZE)
            note = f"a pixel costs {timing.seconds / scaled:.2f}×"
            yield Row(
                f"`{config}`, {_name(size)}", timing, "its 481×321 time, scaled", scaled, note
            )


def frames(bench: Bench) -> Iterator[Row]:
    count = 2 if bench.on_cpu else 100
    for config, full in (("wiper_s", (1920, 1080)), ("hdrnet", (3840, 2160))):
        size = bench.pick(full, (64, 48))
        (timing,) = race(("ours", "on_device", bench.folder / config, size, count), rounds=3)
        each = Timing(timing.seconds / count, timing.megabytes)
        note = f"{1 / each.seconds:.1f} frames a second"
        yield Row(f"`{config}`, fast, {_name(size)}, one program on the device", each, note=note)


def slicing(bench: Bench) -> Iterator[Row]:
    size = bench.pick((1920, 1080), (64, 48))
    whole, sampled, ours, plain, fused = race(
        ("ours", "loaded", bench.folder / "hdrnet", size),
        *(("slices", "program", kind, size) for kind in ("torch", "ours", "einsum", "fused")),
        rounds=bench.pick(7, 1),
    )
    yield Row(f"`hdrnet`, {_name(size)}", whole, "`grid_sample` and apply", sampled.seconds)
    yield Row("Slice and apply", ours, "eight gathers and `einsum` in JAX", plain.seconds)
    yield Row("Slice and apply", ours, "the same, fused by hand", fused.seconds)
