"""Sets up .venv in this checkout, then runs the quickstart or the tests in it.

Words after the task's name go to the training command or to pytest.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "quickstart": (".", ["derain_jax.train", "--config", "quickstart"]),
    "test": (".[test]", ["pytest"]),
    "test-slow": (".[test-slow]", ["pytest", "-m", "slow"]),
}


def install(requirement: str) -> None:
    """Does nothing if this requirement is installed for this pyproject.toml."""
    stamp, project = ENVIRONMENT / f"installed{requirement}txt", ROOT / "pyproject.toml"
    if stamp.exists() and stamp.read_bytes() == project.read_bytes():
        return
    print(f"Installing into {ENVIRONMENT}.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "-q", "-e", requirement], cwd=ROOT):
        sys.exit("The installation failed; pip's messages are above.")
    stamp.write_bytes(project.read_bytes())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    flags, rest = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036 (this script runs before anything is installed)
        sys.exit("derain_jax needs Python 3.11 or later.")
    requirement, words = TASKS[flags.task]
    install(requirement)
    return subprocess.call([PYTHON, "-m", *words, *rest], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
