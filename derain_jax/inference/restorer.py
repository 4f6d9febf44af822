"""Runs one trained model over images of any size, a tile at a time."""

import functools
import itertools
import threading
from collections.abc import Callable, Collection
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from derain_jax import machine
from derain_jax.errors import check_choice
from derain_jax.inference.programs import Programs
from derain_jax.inference.tiles import Planner, Span
from derain_jax.models.base import Trained, Variables, Windows
from derain_jax.ops.frame import Frame
from derain_jax.ops.pixels import from_float, resize_nearest, to_float
from derain_jax.threads import ordered_map

_MAX_CPU_WORKERS = 8
_ROWS_TO_CONVERT = 256


class Restorer:
    """Only tiles go to the device, so its memory does not depend on the image's size."""

    def __init__(self, trained: Trained, precision: str = "float32") -> None:
        check_choice("precision", precision, ("float32", "fast"))
        self.model = trained.model
        self._device = jax.local_devices()[0]
        self._frame = Frame.for_device(self._device, fast=precision == "fast")
        self.set_variables(trained.variables)

        # On CPU each core takes whole tiles. Elsewhere a second thread hides the transfers.
        backend = self._frame.backend
        self._threads = min(machine.cores(), _MAX_CPU_WORKERS) if backend == "cpu" else 2
        workers = self._threads if backend == "cpu" else 1
        self._planner = Planner(self.model, workers, backend, fast=precision == "fast")
        self._options = machine.compiler_options(backend, self._threads)
        self._programs: dict[Any, Programs] = {}
        self._planning = threading.Lock()
        self._running = threading.Semaphore(self._threads)  # Shared by all callers' tiles.

    def set_variables(self, variables: Variables) -> None:
        """Changes the weights, and keeps the compiled programs."""
        self._variables = jax.device_put(variables, self._device)

    def restore(
        self, images: np.ndarray, dtype: Any, also: Collection[str] = (), callers: int = 1
    ) -> dict[str, np.ndarray]:
        """Restores an NxHxWx3 array, and returns full-size pictures of `dtype` by name.

        The result is `image`. `also` may hold `stages` (`stage1`, `stage2`, ...) and `extras`.
        With several `callers` at once, images are cut less, as the cores have work already.
        """
        count, height, width, _ = images.shape
        blended = isinstance(self.model.reach, Windows)
        tile_dtype = np.dtype(np.float32 if blended else dtype)
        program = self._programs_for(
            self._trace_tile, images.dtype, dtype=tile_dtype, also=tuple(also)
        )
        with self._planning:
            if callers > 1:  # A lone image is worth its own shape, which later runs then find.
                self._planner.allow(program.sizes_on_disk)
            plan = self._planner.plan(height, width, count, callers)
        summaries = [self._summary(image) for image in images]

        def arguments(index: int, rows: Span, columns: Span) -> tuple[Any, ...]:
            frame = self._frame.replace(
                extent=np.array([rows.size, columns.size], np.int32),
                origin=np.array([rows.start, columns.start], np.int32),
                image_size=np.array([height, width], np.int32),
            )
            if blended and plan.canvas == (rows.size, columns.size):
                frame = frame.replace(extent=None)
            tile = images[index : index + 1, rows.start :, columns.start :]
            tile = tile[:, : plan.canvas[0], : plan.canvas[1]]
            if tile.shape[1:3] != plan.canvas:
                below, right = np.subtract(plan.canvas, tile.shape[1:3])
                tile = np.pad(tile, ((0, 0), (0, below), (0, right), (0, 0)), mode="edge")
            return self._variables, tile, frame, summaries[index]

        jobs = list(itertools.product(range(count), plan.rows, plan.columns))

        def run(job: tuple[int, Span, Span]) -> dict[str, np.ndarray]:
            with self._running:
                return jax.device_get(program(*arguments(*job)))

        tiles = ordered_map(run, jobs, self._threads)
        results: dict[str, np.ndarray] = {}
        for job, pictures in zip(jobs, tiles, strict=True):
            for name, tile in pictures.items():
                if name not in results:
                    results[name] = np.zeros(images.shape, tile_dtype)
                _place(tile[0], results[name][job[0]], *job[1:])
        return {name: _convert(x, dtype) if blended else x for name, x in results.items()}

    def _summary(self, image: np.ndarray) -> Any:
        if not (size := self.model.thumbnail_size):
            return None
        summarize = self._programs_for(self._trace_summary, image.dtype)
        return summarize(self._variables, resize_nearest(image[None], size))

    def _programs_for(self, trace: Callable[..., Any], source: np.dtype, **fixed: Any) -> Programs:
        variant = (trace.__name__, source, self._frame, *fixed.items())
        with self._planning:
            if variant not in self._programs:
                function = functools.partial(trace, **fixed)
                self._programs[variant] = Programs(function, self.model, variant, self._options)
        return self._programs[variant]

    def _trace_summary(self, variables: Variables, thumbnails: jax.Array) -> Any:
        return self.model.apply(variables, to_float(thumbnails), self._frame, method="summarize")

    def _trace_tile(
        self,
        variables: Variables,
        tile: jax.Array,
        frame: Frame,
        summary: Any,
        *,
        dtype: np.dtype,
        also: tuple[str, ...],
    ) -> dict[str, jax.Array]:
        output: Any = self.model.apply(variables, to_float(tile), frame, summary)
        pictures = {"image": output.image}
        if "stages" in also:
            for number, stage in enumerate((*output.intermediates, output.image), 1):
                factor = tile.shape[1] // stage.shape[1]
                pictures[f"stage{number}"] = stage.repeat(factor, 1).repeat(factor, 2)
        if "extras" in also:
            pictures |= output.extras
        return {k: from_float(jnp.broadcast_to(x, tile.shape), dtype) for k, x in pictures.items()}


def _place(tile: np.ndarray, result: np.ndarray, rows: Span, columns: Span) -> None:
    target = result[rows.keep, columns.keep]
    height, width, _ = target.shape
    part = tile[rows.keep.start - rows.start :, columns.keep.start - columns.start :]
    if rows.weights is None or columns.weights is None:
        target[...] = part[:height, :width]
    else:
        weights = np.outer(rows.weights[:height], columns.weights[:width])
        target += part[:height, :width] * weights[..., None]


def _convert(images: np.ndarray, dtype: Any) -> np.ndarray:
    """`from_float`, without its full-size temporaries."""
    result = images if images.dtype == dtype else np.empty(images.shape, dtype)
    for top in range(0, images.shape[1], _ROWS_TO_CONVERT):
        rows = np.s_[:, top : top + _ROWS_TO_CONVERT]
        result[rows] = from_float(images[rows], dtype)
    return result
