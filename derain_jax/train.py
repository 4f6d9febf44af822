"""Trains a model. Running the same command again resumes it."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from derain_jax import command, machine
from derain_jax.errors import UserError


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.parser_for("train", __doc__)
    parser.epilog = "Change any setting with --config.KEY=VALUE, as in --config.train.steps=200."
    parser.add_argument("--config", required=True, help="a file, or a shipped config's name")
    parser.add_argument("--workdir", type=Path, help="where the run is kept (default: runs/NAME)")
    parser.add_argument(
        "--distributed",
        nargs="*",
        metavar="X",
        help="train across hosts: give HOST:PORT PROCESSES RANK, or nothing on a TPU pod or Slurm",
    )
    flags, rest = parser.parse_known_args(argv)
    overrides = {}
    words = iter(rest)
    for word in words:
        key, equals, value = word.partition("=")
        if not key.startswith("--config."):
            parser.error(f"unrecognized argument: {word}")
        if not equals and (value := next(words, "--")).startswith("--"):
            parser.error(f"{key} needs a value, as in {key}=VALUE")
        overrides[key.removeprefix("--config.")] = value
    return command.run(lambda: _train(flags, overrides))


def _train(flags: argparse.Namespace, overrides: dict[str, str]) -> None:
    if not importlib.util.find_spec("array_record"):
        raise UserError(
            "Training needs ArrayRecord, which is not installed and has no wheel for Windows; "
            "train on Linux, WSL, Apple Silicon or Colab. The other commands work without it."
        )
    machine.keep_freed_memory()
    from derain_jax.training.config import load_config, split_name

    config = load_config(flags.config, overrides)
    machine.cache_compilations()
    machine.use_cores_as_devices(most=max(1, config.train.batch_size))
    if flags.distributed is not None:
        _join_hosts(flags.distributed)

    from derain_jax.training.loop import train

    file, argument = split_name(flags.config)
    train(config, flags.workdir or Path("runs", "_".join(filter(None, (file.stem, argument)))))


def _join_hosts(words: Sequence[str]) -> None:
    import jax

    if not words:
        try:
            return jax.distributed.initialize()
        except ValueError:
            raise UserError(
                "No cluster found; give --distributed HOST:PORT PROCESSES RANK."
            ) from None
    if len(words) != 3 or not all(map(str.isdecimal, words[1:])) or int(words[2]) >= int(words[1]):
        raise UserError("Give --distributed HOST:PORT PROCESSES RANK, counting ranks from 0.")
    return jax.distributed.initialize(
        words[0],
        int(words[1]),
        int(words[2]),
        coordinator_bind_address=words[0],
        cluster_detection_method="deactivate",
    )


if __name__ == "__main__":
    sys.exit(main())
