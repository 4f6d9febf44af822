"""Scores models, or folders of results, on a set of pairs."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import derain_jax
from derain_jax import command, machine, pretrained


def main(argv: Sequence[str] | None = None) -> int:
    parser = command.parser_for("evaluate", __doc__)
    parser.epilog = "Repeat or mix --model and --results to compare several."
    parser.add_argument("--data", required=True, help="a folder of pairs; its test split, if any")
    for flag, kind, name, text in (
        ("--model", str, "MODEL", command.MODEL_HELP),
        ("--results", Path, "DIR", "a folder of images named as the rainy ones"),
    ):
        parser.add_argument(
            flag, dest="entries", action="append", type=kind, metavar=name, help=text
        )
    parser.add_argument("--protocol", default="y", help="y (the default), prenet or rgb")
    parser.add_argument(
        "--layout", default="auto", help="clean_left or rainy_left, if side by side"
    )
    parser.add_argument("--json", action="store_true", help="print an object for each model")
    parser.add_argument(
        "--report",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="also write a page (.html) or a table (.md, .csv); can be repeated",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing reports")
    command.add_precision(parser)
    flags = parser.parse_args(argv)
    return command.run(lambda: _evaluate(flags))


def _evaluate(flags: argparse.Namespace) -> None:
    from derain_jax.data import layouts, sets
    from derain_jax.errors import check_choice
    from derain_jax.evaluation import protocols, reports, scores

    check_choice("--protocol", flags.protocol, protocols.PROTOCOLS)
    for path in flags.report:
        reports.check_path(path, overwrite=flags.overwrite)
    folder = sets.require_folder(flags.data)
    pairs = layouts.find_test_pairs(folder, flags.layout)

    def results_of(entry: str | Path) -> scores.ResultOf:
        if isinstance(entry, Path):
            return scores.saved_results(entry, pairs)
        from derain_jax.inference import programs

        programs.keep_on_disk()
        return scores.model_results(derain_jax.load(entry, flags.precision))

    if all(isinstance(entry, Path) for entry in flags.entries or [""]):
        machine.keep_freed_memory()  # With a model's large, varied blocks it would hoard memory.
    entries = {str(entry): results_of(entry) for entry in flags.entries or [pretrained.DEFAULT]}
    summaries = []
    for name, result_of in entries.items():
        summaries.append({"name": name, **scores.score_set(pairs, result_of, flags.protocol)})
    _print(summaries, flags.json)

    def pictures_of(index: int) -> list[Any]:
        rainy, clean = pairs[index].read()
        return [rainy, *(result_of(pairs[index], rainy) for result_of in entries.values()), clean]

    for path in flags.report:
        reports.write(path, folder.resolve().name, summaries, pictures_of)


def _print(summaries: Sequence[dict[str, Any]], as_json: bool) -> None:
    from derain_jax.evaluation.tables import mean_rows

    if as_json:
        print(*map(json.dumps, summaries), sep="\n")
        return
    print("{count} images, protocol {protocol}".format(**summaries[0]))
    for name, psnr, ssim in mean_rows(summaries):
        print(f"PSNR {psnr:>6} dB  SSIM {ssim}  {name}")


if __name__ == "__main__":
    sys.exit(main())
