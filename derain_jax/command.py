"""What the commands share: common flags, logging, and errors without tracebacks."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Callable

from derain_jax.errors import UserError

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
MODEL_HELP = (
    "a shipped model's name, an export, a work directory or a PReNet .pth file; settings can "
    "follow a colon, as in MODEL:stages=3"
)


def parser_for(name: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        f"derain-jax {name}", description=description, allow_abbrev=False
    )


def add_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=("float32", "fast"),
        default="float32",
        help="fast uses bfloat16 where it can, and costs at most 0.05 dB (default: float32)",
    )


def run(work: Callable[[], int | None]) -> int:
    """Returns the exit status."""
    log = logging.getLogger("derain_jax")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO)
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    # Importing JAX makes many lasting objects, which the collector would walk again and again, and
    # once more at exit.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Each core has an image of its own, and the threads of NumPy's BLAS would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return work() or 0
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return 1
    except (UserError, OSError) as error:
        log.error("error: %s", error)
        return 1
    except KeyboardInterrupt as interrupt:
        return 128 + getattr(interrupt, "number", 2)
