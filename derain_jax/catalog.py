"""Lists the shipped models and configs, with their sizes and scores."""

import ast
import functools
import math
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from derain_jax import command, pretrained


def main(argv: Sequence[str] | None = None) -> int:
    command.parser_for("models", __doc__).parse_args(argv)
    return command.run(_list)


def _list() -> None:
    from derain_jax.io.locate import open_model
    from derain_jax.training.config import build_model, load_config, shipped_names, split_name

    print("Models, for --model. Scores are PSNR in dB, or PSNR / SSIM.")
    for name in pretrained.names():
        size = sum(path.stat().st_size for path in pretrained.path_of(name).rglob("*"))
        default = ", the default" * (name == pretrained.DEFAULT)
        print(f"\n{name}  ({_size(open_model(name).model)}, {size / 1e6:.1f} MB{default})")
        protocol, scores = pretrained.scores_of(name)
        for test, score in scores.items():
            print(f"    {test}: {score} (protocol {protocol})")

    print("\nConfigs, for train --config.")
    for name in shipped_names():
        print(f"\n{name}  ({_size(build_model(load_config(name)))})")
        about = ast.get_docstring(ast.parse(split_name(name)[0].read_text("utf-8"))) or ""
        prose = " ".join(part for part in about.split("\n\n") if "python -m" not in part)
        print(textwrap.indent(textwrap.fill(prose, 92), "    "))


@functools.cache
def _size(model: Any) -> str:
    import jax

    shapes = jax.tree.leaves(model.variable_shapes()["params"])
    return f"{sum(math.prod(leaf.shape) for leaf in shapes):,} parameters"


if __name__ == "__main__":
    sys.exit(main())
