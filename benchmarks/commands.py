"""The cases that run `infer` and `evaluate`. Every time is a whole process's."""

import shutil
from collections.abc import Iterator
from typing import Any

from PIL import Image

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.table import Row
from benchmarks.timing import Timing, race, race_processes, time_process
from derain_jax import machine


def _infer(source: Any, output: Any, *more: Any) -> list[Any]:
    return ["-m", "derain_jax.infer", source, "--output", output, "--overwrite", *more]


def _cold_and_warm(task: str, words: list[Any]) -> Row:
    shutil.rmtree(machine.cache_dir(), ignore_errors=True)  # The benchmark's own cache.
    cold = time_process(words)
    return Row(task, time_process(words), "its first run", cold.seconds)


def start_up(bench: Bench) -> Iterator[Row]:
    source, result = bench.folder / "one.png", bench.folder / "result.png"
    Image.fromarray(inputs.photo(481, 321)).save(source)
    ours, theirs, usage, imported = race_processes(
        _infer(source, result),
        ["-m", "benchmarks.torch_prenet", source, result],
        ["-m", "derain_jax.infer", "--help"],
        ["-c", "import jax"],
        rounds=bench.pick(5, 1),
    )
    yield Row(
        "`infer`, the default model, 481×321", ours, "a PyTorch PReNet script", theirs.seconds
    )
    yield Row("`--help`", Timing(usage.seconds), "`import jax`", imported.seconds)


def folders(bench: Bench) -> Iterator[Row]:
    count = bench.pick(100, 2)
    photos, output = inputs.write_photos(bench.folder / "hundred", count), bench.folder / "out"
    words = _infer(photos, output, "--model", bench.folder / "wiper_s")
    row = _cold_and_warm(f"`infer`, `wiper_s`, {count} JPEG files of mixed sizes", words)
    yield row
    model, files = race(
        ("ours", "model_alone", bench.folder / "wiper_s", photos),
        ("ours", "files_alone", photos, output),
        rounds=1,
        warm_ups=1,
    )
    yield row._replace(peer="the model alone", theirs=model.seconds)
    yield row._replace(peer="decoding and saving alone", theirs=files.seconds)

    pairs, results = inputs.write_pairs(bench.folder / "set", count), bench.folder / "set/results"
    ours, theirs = race_processes(
        ["-m", "derain_jax.evaluate", "--data", pairs, "--results", results],
        ["-m", "benchmarks.scikit_scores", pairs, results],
        rounds=2,
    )
    yield Row(f"`evaluate --results`, {count} pairs", ours, "scikit-image", theirs.seconds)


def each_model(bench: Bench) -> Iterator[Row]:
    count, frames = bench.pick((3, 6), (1, 2))
    photos = inputs.write_photos(bench.folder / "few", count)
    clip = inputs.write_clip(bench.folder / "clip.mp4", frames)
    pairs = inputs.write_pairs(bench.folder / "few_pairs", frames)
    for config in bench.pick(bench.configs, ["hdrnet"]):
        model, output = ["--model", bench.folder / config], f"{bench.folder / config}_out/"
        for task, words in (
            ("`infer`, one 481×321 photo", _infer(pairs / "input/0.png", output)),
            (f"`infer`, {count} photos of mixed sizes", _infer(photos, output)),
            (f"`infer`, {frames} frames of 640×360", _infer(clip, output)),
            (f"`evaluate`, {frames} pairs", ["-m", "derain_jax.evaluate", "--data", pairs]),
        ):
            yield _cold_and_warm(f"`{config}`: {task}", [*words, *model])
