"""Times programs in turns, so that a machine's changing load falls on all of them alike."""

import importlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# A module of this package, a function in it, and the arguments from which it builds a program.
Entry = tuple[Any, ...]


class Timing(NamedTuple):
    seconds: float
    megabytes: float | None = None  # The process's peak on the host.


def race(*entries: Entry, rounds: int, warm_ups: int = 2) -> list[Timing]:
    """Medians. Each program has a process, or one's allocator and threads would slow another."""
    context = multiprocessing.get_context("spawn")
    pipes, workers = [], []
    for entry in entries:
        near, far = context.Pipe()
        workers.append(context.Process(target=_serve, args=(far, entry), daemon=True))
        workers[-1].start()
        far.close()
        pipes.append(near)
    for pipe in pipes:
        pipe.recv()

    def turn(pipe: Any) -> Timing:
        time.sleep(0.05)  # Lets the last program's threads stop spinning.
        pipe.send(True)
        return pipe.recv()

    turns = [[turn(pipe) for pipe in pipes] for _ in range(warm_ups + rounds)]
    for pipe, worker in zip(pipes, workers, strict=True):
        pipe.send(False)
        worker.join()
    return _medians(turns[warm_ups:])


def _serve(pipe: Any, entry: Entry) -> None:
    module, name, *arguments = entry
    program = getattr(importlib.import_module(f"benchmarks.{module}"), name)(*arguments)
    pipe.send(None)
    while pipe.recv():
        pipe.send(Timing(seconds_of(program), _peak_megabytes(os.getpid())))


def seconds_of(program: Callable[[], object]) -> float:
    start = time.perf_counter()
    program()
    return time.perf_counter() - start


def race_processes(*commands: Sequence[object], rounds: int, warm_ups: int = 1) -> list[Timing]:
    """Each command is the words after `python`, and its whole process counts."""
    turns = [[time_process(words) for words in commands] for _ in range(warm_ups + rounds)]
    return _medians(turns[warm_ups:])


def time_process(words: Sequence[object]) -> Timing:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{words} failed:\n{errors.decode()}")
    return Timing(time.perf_counter() - start, usage.ru_maxrss * 1024e-6)


def _peak_megabytes(pid: int) -> float:
    with open(f"/proc/{pid}/status", encoding="utf-8") as lines:
        return next(int(line.split()[1]) * 1024e-6 for line in lines if line.startswith("VmHWM"))


def _medians(turns: list[list[Timing]]) -> list[Timing]:
    return [
        Timing(statistics.median(t.seconds for t in own), max(t.megabytes or 0 for t in own))
        for own in zip(*turns, strict=True)
    ]


def in_own_process(module: str, name: str, *arguments: Any) -> Any:
    """Calls a function elsewhere, so that this process stays small and holds no accelerator."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_call, (module, name, arguments))


def _call(module: str, name: str, arguments: Sequence[Any]) -> Any:
    return getattr(importlib.import_module(f"benchmarks.{module}"), name)(*arguments)
