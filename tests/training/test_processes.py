"""Real processes: signals, kills, a changed number of devices, and two hosts."""

import signal
import socket
import time

import numpy as np
import pytest

from derain_jax.io.locate import checkpoints_in
from tests.helpers import finish, logged, spawn, train_words, weights

pytestmark = pytest.mark.slow
LONG = {"train__steps": 240, "train__validate_every": 20, "train__checkpoint_every": 4}
# Runs that sum in different orders are compared, and bfloat16 would amplify their rounding.
LONG["train__precision"] = "float32"


@pytest.fixture(scope="module")
def unbroken(pairs_dir, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    finish(spawn(train_words(workdir, pairs_dir, **LONG)))
    return workdir


def start(workdir, pairs_dir, **changes):
    words = train_words(workdir, pairs_dir, **(LONG | changes))
    checkpoints = checkpoints_in(workdir)
    wanted = f'"step": {int(checkpoints[-1].name) + 1 if checkpoints else 1},'
    metrics, since, process = workdir / "metrics.jsonl", time.time(), spawn(words)
    # Waits until this process, rather than one before it, has logged a step.
    while not (
        metrics.exists() and metrics.stat().st_mtime > since and wanted in metrics.read_text()
    ):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return process


def assert_same_run(workdir, unbroken):
    for key in ("loss", "psnr"):
        assert logged(workdir, key) == logged(unbroken, key)
    for name in ("export", "best"):
        assert weights(workdir / name).tobytes() == weights(unbroken / name).tobytes()


def test_twenty_kills_lose_nothing(unbroken, pairs_dir, tmp_path):
    torn_writes = 0
    for delay in np.random.default_rng(0).uniform(0, 0.25, 20):
        process = start(tmp_path, pairs_dir)
        time.sleep(delay)
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
        torn_writes += any(tmp_path.rglob(".partial-*"))
    assert torn_writes
    finish(spawn(train_words(tmp_path, pairs_dir, **LONG)))
    assert_same_run(tmp_path, unbroken)
    assert not any(tmp_path.rglob(".partial-*"))


def test_signals_save_first(unbroken, pairs_dir, tmp_path):
    for number in (signal.SIGINT, signal.SIGTERM):
        process = start(tmp_path, pairs_dir, train__checkpoint_every=1000)
        process.send_signal(number)
        _, errors = process.communicate(timeout=120)
        assert (process.returncode, "Traceback" in errors) == (128 + number, False)
        assert int(checkpoints_in(tmp_path)[-1].name) == logged(tmp_path)[-1][0] < 240
    finish(spawn(train_words(tmp_path, pairs_dir, **LONG)))
    assert_same_run(tmp_path, unbroken)


def test_a_run_resumes_on_other_devices(unbroken, pairs_dir, tmp_path):
    process = start(tmp_path, pairs_dir)
    process.terminate()
    process.communicate()
    finish(spawn(train_words(tmp_path, pairs_dir, **LONG), devices=3))
    assert {devices for _, devices in logged(tmp_path, "devices")} == {1, 3}
    np.testing.assert_allclose(logged(tmp_path)[:60], logged(unbroken)[:60], rtol=1e-3)


def test_two_hosts_match_one(unbroken, pairs_dir, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    words = [*train_words(tmp_path, pairs_dir, **LONG), "--distributed", address, 2]
    processes = [spawn([*words, rank]) for rank in range(2)]
    try:
        for process in processes:
            finish(process)
    finally:
        for process in processes:
            process.kill()
    assert logged(tmp_path, "devices") == [(step, 2) for step in range(1, 241)]
    np.testing.assert_allclose(logged(tmp_path)[:60], logged(unbroken)[:60], rtol=1e-3)
    assert (tmp_path / "export").is_dir()
