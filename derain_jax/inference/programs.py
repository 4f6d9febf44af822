"""Keeps compiled programs on disk, under a key that needs no tracing.

JAX's own cache finds a program by its traced form, and tracing takes longer than a photo does.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flax
import jax
import jaxlib
from jax.experimental import serialize_executable

from derain_jax import machine
from derain_jax.io import atomic
from derain_jax.models.base import Model

_PACKAGE = Path(__file__).parent.parent
_DIGEST_BYTES = 32
_keeping = threading.Event()


def keep_on_disk() -> None:
    """For the commands. A library call writes nothing."""
    _keeping.set()


def compile_cached(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    model: Model,
    variant: object,
    options: dict[str, Any],
) -> Any:
    """Compiles `function` for these arguments, on the first local device.

    It may depend only on them, on `model`, on `repr(variant)` and on this package's code.
    """

    def compile_afresh() -> Any:
        return jax.jit(function, compiler_options=options).lower(*arguments).compile()

    # A program that came from JAX's own cache is serialized again without its machine code.
    jax_keeps = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    ours = Path(inspect.getfile(type(model))).is_relative_to(_PACKAGE)
    if jax_keeps or not ours or not _keeping.is_set():
        return compile_afresh()
    leaves, structure = jax.tree.flatten((tuple(arguments), {}))
    shapes = [(leaf.shape, leaf.dtype) for leaf in leaves]
    key = (_environment(), type(model), model.settings(), variant, structure, shapes, options)
    path = machine.cache_dir() / "programs" / hashlib.sha256(repr(key).encode()).hexdigest()
    if data := _read(path):
        executable, outputs = pickle.loads(data)
        return serialize_executable.deserialize_and_load(
            executable, structure, outputs, execution_devices=jax.local_devices()[:1]
        )
    program = compile_afresh()
    # A cache that can't be written, or a backend that can't serialize, costs only time.
    with contextlib.suppress(OSError, ValueError, NotImplementedError, jax.errors.JaxRuntimeError):
        executable, _, outputs = serialize_executable.serialize(program)
        data = pickle.dumps((executable, outputs))
        atomic.write_bytes(path, hashlib.sha256(data).digest() + data)
    return program


def _read(path: Path) -> bytes | None:
    """None if the file is absent or damaged."""
    with contextlib.suppress(OSError):
        data = path.read_bytes()
        if data[:_DIGEST_BYTES] == hashlib.sha256(data[_DIGEST_BYTES:]).digest():
            return data[_DIGEST_BYTES:]
    return None


@functools.cache
def _environment() -> tuple[Any, ...]:
    code = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_PACKAGE.rglob("*.py")))))
    device = jax.local_devices()[0]
    hardware = (device.id, device.device_kind, machine.cores(), machine.cpu_features())
    versions = (
        jax.__version__,
        jaxlib.__version__,
        flax.__version__,
        device.client.platform_version,
    )
    flags = sorted(item for item in os.environ.items() if item[0].startswith(("JAX_", "XLA_")))
    return code.hexdigest(), hardware, versions, flags
