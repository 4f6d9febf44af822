"""This machine's cores and cache folder, and how XLA is set up for it."""

import contextlib
import ctypes
import os
import platform
from pathlib import Path
from typing import Any


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cpu_features() -> str:
    """What code that was compiled here may rely on. Where Linux doesn't say, the machine's name."""
    with contextlib.suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return platform.node()


def multiplies_bfloat16() -> bool:
    """Whether the CPU has the instructions. Without them, bfloat16 is slower than float32."""
    return "avx512_bf16" in cpu_features().split()


def cache_dir() -> Path:
    """Where prepared data sets and compiled programs are kept. All of it can be rebuilt."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("DERAIN_CACHE_DIR") or root / "derain_jax").expanduser().absolute()


def compiler_options(backend: str, copies: int) -> dict[str, Any]:
    """XLA's options for a program that runs `copies` times at once."""
    if backend != "cpu":
        return {}
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if copies >= cores():
        # Every core has work already, and splitting an operation would move data between caches.
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return options


# The rest changes the whole process, so only the commands call it.


def cache_compilations() -> None:
    import jax

    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def use_cores_as_devices(most: int) -> None:
    """Makes each core a JAX device, unless the user has chosen a number of CPU devices."""
    import jax

    chosen = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and jax.config.jax_num_cpu_devices < 0:  # type: ignore[attr-defined]
        jax.config.update("jax_num_cpu_devices", min(cores(), most))


def keep_freed_memory() -> None:
    """Stops glibc from returning each step's scratch memory, only to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # From malloc.h.
        for parameter, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(parameter, value)
