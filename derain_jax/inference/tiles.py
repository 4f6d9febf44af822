"""Where tiles lie in an image, and the few padded shapes that they are compiled for."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from derain_jax.models.base import Model, Windows
from derain_jax.models.cost import operations_per_pixel

_CANVAS_STEP = 32
_MIXED_CANVAS_STEP = 128
# Larger tiles repeat less work where they overlap, and take more memory.
_SIDES_PER_REACH = 8
_LEAST_FAST_REACH = 40
# About the work that a compilation holds up. The lightest models are bound by memory instead.
_COMPILE_OPERATIONS = 7e11
_MAX_COMPILE_PIXELS = 20e6
# About what it costs to send one tile and fetch it back.
_TILE_PIXELS = 4096


class Span(NamedTuple):
    """A tile along one axis: it reads `size` pixels from `start`, and gives those in `keep`."""

    start: int
    size: int
    keep: slice  # In the image's coordinates.
    weights: np.ndarray | None = None  # For blending; over all spans they sum to one.


class Plan(NamedTuple):
    canvas: tuple[int, int]
    rows: list[Span]
    columns: list[Span]


def round_up(value: Any, multiple: int) -> Any:
    return (value + multiple - 1) // multiple * multiple


def window_count(length: Any, size: Any, windows: Windows) -> Any:
    """How many windows of `size`, the lesser of `length` and the window, cover an axis."""
    stride = windows.size - windows.overlap
    return (length - size + stride - 1) // stride + 1


def window_layout(length: Any, size: Any, windows: Windows, xp: Any = np) -> tuple[Any, Any]:
    """Evenly spread windows' starts, and their weights before normalization.

    `xp` is NumPy, or jax.numpy for the symbolic sizes of an export.
    """
    count = window_count(length, size, windows)
    gaps = xp.maximum(xp.asarray(count) - 1, 1)
    starts = xp.arange(count) * xp.asarray(length - size) // gaps
    position = xp.arange(size)
    from_edge = xp.minimum(position, xp.asarray(size) - 1 - position).astype(np.float32) + 0.5
    return starts, xp.minimum(from_edge / windows.overlap, 1) ** 2


def _blended_spans(length: int, windows: Windows) -> list[Span]:
    size = min(length, windows.size)
    starts, weights = window_layout(length, size, windows)
    total = np.zeros(length, np.float32)
    for start in starts:
        total[start : start + size] += weights
    places = [slice(start, start + size) for start in starts.tolist()]
    return [Span(place.start, size, place, weights / total[place]) for place in places]


def _exact_spans(length: int, count: int, reach: int, multiple: int) -> list[Span]:
    """Equal tiles, each with `reach` pixels of context on its inner sides."""
    step = round_up(math.ceil((length - 2 * reach) / count), multiple)
    spans = []
    for start in [0] if count == 1 else range(0, length - 2 * reach, step):
        stop = min(start + step + 2 * reach, length)
        keep = slice(start + reach if start else 0, stop - reach if stop < length else length)
        spans.append(Span(start, stop - start, keep))
    return spans


class Planner:
    """Chooses the quickest tiling, counting the cost of compiling a new shape."""

    def __init__(self, model: Model, workers: int, backend: str, fast: bool = False) -> None:
        self._model, self._multiple, self._workers = model, model.multiple, workers
        self._step = math.lcm(_CANVAS_STEP, model.multiple)
        self._windows = model.reach if isinstance(model.reach, Windows) else None
        self._reach = 0 if self._windows else round_up(model.reach, model.multiple)
        largest = max(896 if backend == "cpu" else 2048, _SIDES_PER_REACH * self._reach)
        self._max_side = round_up(largest, self._step)
        if fast and self._reach > _LEAST_FAST_REACH:
            # The far half of a deep model's reach moves a pixel by a fraction of a level.
            self._reach = round_up(max(self._reach // 2, _LEAST_FAST_REACH), model.multiple)
        self._compiled: list[tuple[int, int]] = []
        self._wanted: set[tuple[int, int]] = set()
        self._waste = 0.0

    def allow(self, canvases: list[tuple[int, int]]) -> None:
        """Takes these shapes to cost no compilation."""
        self._compiled = list(dict.fromkeys(self._compiled + canvases))

    def plan(self, height: int, width: int, count: int, callers: int = 1) -> Plan:
        """For `count` images of one size, from one of `callers` that share the workers."""
        images = count * callers
        sizes = [round_up(length, self._multiple) for length in (height, width)]

        def cost(plan: Plan) -> int:
            rounds = math.ceil(images * len(plan.rows) * len(plan.columns) / self._workers)
            return rounds * (math.prod(plan.canvas) + _TILE_PIXELS)

        def best_within(sides: tuple[int, int], fixed: bool) -> list[Plan]:
            options = (self._options(*pair) for pair in zip(sizes, sides, strict=True))
            plans = [
                Plan(sides if fixed else (self._side(rows), self._side(columns)), rows, columns)
                for rows, columns in itertools.product(*options)
            ]
            return sorted(plans, key=cost)[:1]

        (ideal,) = best_within((self._max_side, self._max_side), fixed=False)
        if ideal.canvas in self._compiled:
            return ideal
        first_of_its_size = ideal.canvas not in self._wanted
        self._wanted.add(ideal.canvas)
        if known := [plan for sides in self._compiled for plan in best_within(sides, fixed=True)]:
            # Make do with the compiled shapes until that has cost as much as compiling would.
            nearest = min(known, key=cost)
            self._waste += (cost(nearest) - cost(ideal)) * self._workers / callers
            if self._waste < self._compile_pixels:
                return nearest
            self._waste = 0
        if self._compiled and first_of_its_size:
            # Sizes are mixed, so a rounder shape will serve more of them, in later runs too.
            step = math.lcm(_MIXED_CANVAS_STEP, self._step)
            rows, columns = (min(round_up(side, step), self._max_side) for side in ideal.canvas)
            ideal = ideal if self._windows else ideal._replace(canvas=(rows, columns))
        self.allow([ideal.canvas])
        return ideal

    @functools.cached_property
    def _compile_pixels(self) -> float:
        return min(
            _COMPILE_OPERATIONS / (1 + operations_per_pixel(self._model)), _MAX_COMPILE_PIXELS
        )

    def _side(self, spans: list[Span]) -> int:
        return round_up(spans[0].size, self._step)

    def _options(self, length: int, side: int) -> list[list[Span]]:
        """The ways to cover an axis with tiles no longer than `side`."""
        if self._windows:
            spans = _blended_spans(length, self._windows)
            return [spans] if spans[0].size <= side else []
        inner = length - 2 * self._reach
        if length > side and side <= 2 * self._reach:
            return []
        fewest = 1 if length <= side else math.ceil(inner / (side - 2 * self._reach))
        counts = range(fewest, fewest + (self._workers if inner > 0 else 1))
        return [_exact_spans(length, count, self._reach, self._multiple) for count in counts]
