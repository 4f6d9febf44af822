"""Builds derain_jax's programs for `timing.race`. Speed does not depend on the weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import derain_jax
from benchmarks.inputs import photo
from benchmarks.timing import seconds_of
from derain_jax import machine
from derain_jax.inference import programs
from derain_jax.io import exports
from derain_jax.io.images import read_photo
from derain_jax.io.locate import open_model
from derain_jax.models.base import Trained
from derain_jax.models.cost import operations_per_pixel
from derain_jax.ops.frame import Frame
from derain_jax.ops.pixels import from_float, to_float
from derain_jax.threads import ordered_map

Program = Callable[[], object]


def prepare(folder: Path, configs: tuple[str, ...]) -> dict[str, Any]:
    """Exports each config's model with random weights, and describes the device."""
    from derain_jax.training.config import build_model, load_config

    rng, operations = np.random.default_rng(0), {}
    for config in configs:
        model = build_model(load_config(config))
        shapes = model.variable_shapes()
        variables = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.02, x.shape)), shapes)
        exports.save(folder / config, Trained(model, variables))
        operations[config] = operations_per_pixel(model)
    device = jax.devices()[0]
    ceilings = {dtype: _ceiling(dtype, device.platform) for dtype in ("float32", "bfloat16")}
    about = {"platform": device.platform, "device": device.device_kind}
    return {**about, "ceilings": ceilings, "operations": operations}


def _ceiling(dtype: str, platform: str) -> float:
    """A large matrix product's operations a second."""
    side = 2048 if platform == "cpu" else 8192
    x, precision = jnp.ones((side, side), dtype), Frame(dtype=jnp.dtype(dtype)).precision
    product = jax.jit(lambda x: jnp.dot(x, x, precision=precision, preferred_element_type="f4"))
    return 2 * side**3 / min(seconds_of(lambda: product(x).block_until_ready()) for _ in range(8))


def loaded(export: Path, size: tuple[int, int], precision: str = "float32") -> Program:
    model, image = derain_jax.load(export, precision), photo(*size)
    return lambda: model(image)


def on_device(export: Path, size: tuple[int, int], frames: int) -> Program:
    """Frames that start and end on the device, in uint8."""
    model, variables = open_model(export)
    variables, image = jax.device_put((variables, photo(*size)[None]))
    frame = Frame.for_device(jax.devices()[0], fast=True)
    run = jax.jit(lambda v, x: from_float(model.apply(v, to_float(x), frame).image, np.uint8))
    return lambda: jax.block_until_ready([run(variables, image) for _ in range(frames)])


def model_alone(export: Path, folder: Path) -> Program:
    """The model's part of `infer` on a folder, with the programs that `infer` has compiled."""
    programs.keep_on_disk()
    model = derain_jax.load(export).shared_by(machine.cores())
    images = [read_photo(path).pixels for path in sorted(folder.iterdir())]
    return lambda: list(map(len, ordered_map(model, images, machine.cores())))


def files_alone(folder: Path, output: Path) -> Program:
    def copy(path: Path) -> None:
        picture = read_photo(path)
        picture.write(picture.pixels, output / path.name)

    return lambda: list(ordered_map(copy, sorted(folder.iterdir()), machine.cores()))


def training_step(name: str, settings: dict[str, str]) -> Program:
    """Set up as the `train` command does it, on one batch that stays on the device."""
    from derain_jax.training import step as steps
    from derain_jax.training.config import build_model, load_config

    config = load_config(name, settings)
    size, side = config.train.batch_size, config.data.patch_size
    machine.keep_freed_memory()
    machine.cache_compilations()
    machine.use_cores_as_devices(most=size)
    model, mesh = build_model(config), steps.make_mesh(jax.devices())
    frame = Frame.for_device(jax.devices()[0], fast=config.train.precision == "fast")
    step, (whole, split) = steps.make_step(model, config, mesh, frame), steps.shardings(mesh)
    state = jax.device_put(steps.initial_state(model.initial_variables(0), config.train), whole)
    images = np.stack([photo(side, side)] * (size + -size % mesh.size))
    batch = {"rainy": images, "clean": images // 2, "present": np.arange(len(images)) < size}
    batch = jax.device_put(batch, split)

    def run() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, batch, None))

    return run


def preparation(pairs: Path) -> Program:
    from derain_jax.data.builders import builder_for

    def run() -> None:
        next(pairs.rglob("*.png")).touch()  # A changed file makes the set be prepared again.
        builder_for(pairs).prepare()

    return run


def in_onnx_runtime(export: Path, size: tuple[int, int]) -> Program:
    import onnxruntime

    from derain_jax.exporting import onnx_model

    runtime = onnxruntime.InferenceSession(onnx_model.serialize(open_model(export)))
    images = to_float(photo(*size)[None])
    return lambda: runtime.run(None, {"images": images})
