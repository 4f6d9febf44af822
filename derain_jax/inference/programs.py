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
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax
import jax
import jaxlib
from jax.errors import JaxRuntimeError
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


class Programs:
    """One function of (weights, NxHxWx3 pixels, ...), compiled for each size of pixels.

    The function may depend only on its arguments, `model`, `repr(variant)` and this package's code.
    """

    def __init__(
        self, function: Callable[..., Any], model: Model, variant: object, options: dict[str, Any]
    ) -> None:
        self._jitted = jax.jit(function, compiler_options=options)
        self.compiled: dict[Any, Any] = {}
        self._compiling = threading.Lock()
        # A program that came from JAX's own cache is serialized again without its machine code.
        jax_keeps = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
        ours = Path(inspect.getfile(type(model))).is_relative_to(_PACKAGE)
        self._folder = None
        if _keeping.is_set() and ours and not jax_keeps:
            key = _digest(_environment(), type(model), model.settings(), variant, options)
            self._folder = machine.cache_dir() / "programs" / key

    @functools.cached_property
    def sizes_on_disk(self) -> list[tuple[int, int]]:
        paths = sorted(self._folder.glob("[0-9]*-*-*")) if self._folder else []
        return [
            (int(height), int(width)) for height, width, _ in (p.name.split("-") for p in paths)
        ]

    def __call__(self, *arguments: Any) -> Any:
        key = (arguments[1].shape[1:3], jax.tree.structure(arguments[2:]))
        if key not in self.compiled:  # Checked first, so as not to wait for another size.
            with self._compiling:
                if key not in self.compiled:
                    self.compiled[key] = self._load_or_compile(arguments)
        return self.compiled[key](*arguments)

    def _load_or_compile(self, arguments: tuple[Any, ...]) -> Any:
        if self._folder is None:
            return self._jitted.lower(*arguments).compile()
        leaves, structure = jax.tree.flatten((arguments, {}))
        key = _digest(structure, [(leaf.shape, leaf.dtype) for leaf in leaves])
        path = self._folder / "{}-{}-{}".format(*arguments[1].shape[1:3], key)
        if data := _read(path):
            executable, outputs = pickle.loads(data)
            return serialize_executable.deserialize_and_load(
                executable, structure, outputs, execution_devices=jax.local_devices()[:1]
            )
        program = self._jitted.lower(*arguments).compile()
        # A cache that can't be written, or a backend that can't serialize, costs only time.
        with contextlib.suppress(OSError, ValueError, NotImplementedError, JaxRuntimeError):
            executable, _, outputs = serialize_executable.serialize(program)
            data = pickle.dumps((executable, outputs))
            atomic.write_bytes(path, hashlib.sha256(data).digest() + data)
        return program


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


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
