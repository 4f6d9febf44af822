"""The `derain-jax` console script."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from derain_jax import __version__

# Each command, and its module.
_COMMANDS = {
    "train": "train",
    "infer": "infer",
    "evaluate": "evaluate",
    "export": "export",
    "models": "catalog",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser("derain-jax", description="Rain removal in JAX.")
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=_COMMANDS, help="each has its own --help")
    command = parser.parse_args(argv[:1]).command
    return importlib.import_module(f"derain_jax.{_COMMANDS[command]}").main(argv[1:])


if __name__ == "__main__":
    sys.exit(main())
