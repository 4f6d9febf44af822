"""Times derain_jax and its peers on the device that JAX finds, and writes docs/speed-DEVICE.md."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import commands, library, table, training
from benchmarks.bench import Bench
from benchmarks.timing import in_own_process

_CONFIGS = ("prenet", "pyramid", "wiper_s", "hdrnet")
_CASES = {
    case.__name__: case
    for case in (
        *(library.peers, library.sizes, library.slicing, library.frames),
        *(commands.start_up, commands.folders, commands.each_model),
        *(training.training, training.schedule),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(_CASES))
    parser.add_argument("--small", action="store_true", help="only try the cases; write nothing")
    parser.add_argument("--rain800", type=Path, metavar="DIR", help="for the schedule case")
    parser.add_argument("--config", choices=_CONFIGS, help="of the cases' models, only this one")
    flags = parser.parse_args()
    if unknown := set(flags.cases) - set(_CASES):
        parser.error(f"{min(unknown)} is no case; choose from {', '.join(_CASES)}")

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DERAIN_CACHE_DIR"] = str(Path(scratch, "cache"))
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Several processes share a GPU.
        configs = tuple(name for name in _CONFIGS if not (flags.small and name == "pyramid"))
        about = in_own_process("ours", "prepare", Path(scratch), configs)
        bench = Bench(
            Path(scratch),
            (flags.config,) if flags.config else configs,
            about,
            flags.small,
            flags.rain800,
        )
        print(table.describe(about))
        print(f"PyTorch's PReNet: {in_own_process('torch_prenet', 'check_against_reference')}.")
        for name in flags.cases or _CASES:
            print(f"\n## {name}\n\n{table.HEADER}", flush=True)
            rows = []
            for row in _CASES[name](bench):
                print(row, flush=True)
                rows.append(row)
            if rows and not flags.small:
                table.write(about, name, rows)


if __name__ == "__main__":
    main()
