"""Scores a model, or a folder of results, on a set of pairs."""

import collections
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from derain_jax import machine
from derain_jax.data.pairs import Pair
from derain_jax.errors import UserError
from derain_jax.evaluation.protocols import score
from derain_jax.io.files import list_files
from derain_jax.io.images import read_rgb
from derain_jax.threads import ordered_map

if TYPE_CHECKING:  # Scoring saved results needs no JAX.
    from derain_jax.inference.chain import Chain

FIELDS = ("psnr", "ssim", "input_psnr", "input_ssim")

# Gives the result for a pair, from the pair and its rainy pixels.
ResultOf = Callable[[Pair, np.ndarray], np.ndarray]


def score_image(
    name: str, rainy: np.ndarray, result: np.ndarray, clean: np.ndarray, protocol: str
) -> dict[str, Any]:
    try:
        values = (*score(result, clean, protocol), *score(rainy, clean, protocol))
    except UserError as error:
        raise UserError(f"Can't score {name}: {error}.") from error
    return {"name": name, **dict(zip(FIELDS, values, strict=True))}


def summarize(images: Iterable[dict[str, Any]], protocol: str) -> dict[str, Any]:
    images = list(images)
    means = {field: statistics.fmean(image[field] for image in images) for field in FIELDS}
    return {**means, "count": len(images), "protocol": protocol, "images": images}


def score_set(pairs: Sequence[Pair], result_of: ResultOf, protocol: str) -> dict[str, Any]:
    def score_pair(pair: Pair) -> dict[str, Any]:
        rainy, clean = pair.read()
        return score_image(pair.name, rainy, result_of(pair, rainy), clean, protocol)

    images = ordered_map(score_pair, pairs, machine.cores())
    progress = tqdm(images, total=len(pairs), unit="image", disable=None, leave=False)
    return summarize(progress, protocol)


def model_results(model: "Chain") -> ResultOf:
    """Results stay in float, since rounding them is the protocol's business."""
    shared = model.shared_by(machine.cores())
    return lambda _, rainy: shared(rainy, np.float32)


def saved_results(folder: Path, pairs: Sequence[Pair]) -> ResultOf:
    """Finds each pair's result by the rainy file's name, or else by the clean file's."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; give the folder that holds the results.")
    files = collections.defaultdict(list)
    for path in list_files(folder):
        files[_parts(path.relative_to(folder))].append(path)

    def find(path: Path) -> Path | None:
        parts = _parts(path.absolute())
        for tail in (parts[i:] for i in range(len(parts))):
            if len(found := files.get(tail, [])) > 1:
                raise UserError(f"{found[0]} and {found[1]} are results of one image; keep one.")
            if found:
                return found[0]
        return None

    results: dict[Pair, Path] = {}
    owners: dict[Path, Pair] = {}
    for pair in pairs:
        result = find(pair.rainy) or find(pair.clean)
        if result is None:
            raise UserError(f"{folder} has no result for {pair.name}; name it as the rainy file.")
        if (owner := owners.setdefault(result, pair)) is not pair:
            raise UserError(
                f"{result} could be the result of {owner.name} or {pair.name}; "
                "give the results the rainy files' names and folders."
            )
        results[pair] = result
    return lambda pair, _: read_rgb(results[pair])


def _parts(path: Path) -> tuple[str, ...]:
    return (*path.parent.parts, path.stem)
