"""Removes rain from photos and video. Inputs are never changed."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import derain_jax
from derain_jax import command


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.parser_for("infer", __doc__)
    parser.add_argument("inputs", nargs="+", metavar="INPUT", type=Path, help="a file or a folder")
    parser.add_argument("--output", required=True, help="a file for one file; else a folder")
    parser.add_argument(
        "--model", action="append", help=f"{command.MODEL_HELP}. Repeat it to chain models."
    )
    command.add_precision(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace existing results")
    for flag, kind, text in (
        ("--save-stages", "stages", "also save each stage or scale, as NAME.stage1.EXT, ..."),
        ("--save-guide", "extras", "also save HDRnet's guide map, as NAME.guide.EXT"),
    ):
        parser.add_argument(flag, dest="also", action="append_const", const=kind, help=text)
    flags = parser.parse_args(argv)
    return command.run(lambda: _infer(flags))


def _infer(flags: argparse.Namespace) -> int:
    from derain_jax.inference.jobs import plan_jobs

    plan = plan_jobs(flags.inputs, flags.output, overwrite=flags.overwrite)
    if not plan.jobs:
        return 0

    from derain_jax.inference import programs
    from derain_jax.inference.runner import run_jobs

    programs.keep_on_disk()
    model = derain_jax.load(flags.model, flags.precision)
    return 1 if run_jobs(model, plan, flags.also or ()) else 0


if __name__ == "__main__":
    sys.exit(main())
