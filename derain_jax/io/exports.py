"""Orbax exports: NumPy leaves, and JSON that says which model they belong to."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from orbax.checkpoint import v1 as ocp

from derain_jax import models
from derain_jax.errors import UserError, first_line
from derain_jax.io import atomic
from derain_jax.models.base import Model, Trained

FORMAT_VERSION = 2
_MAX_PATH_BYTES = 4096


def is_export(path: Path) -> bool:
    return (path / "_CHECKPOINT_METADATA").is_file()


def save(
    path: Path,
    trained: Trained,
    details: Mapping[str, Any] | None = None,
    extra_arrays: Mapping[str, Any] | None = None,
) -> None:
    """Writes atomically. `details` (JSON) and `extra_arrays` ride along, as in a checkpoint.

    With several hosts, Orbax requires that all of them call this.
    """
    if path.exists() and not is_export(path) and not (path.is_dir() and not any(path.iterdir())):
        raise UserError(f"{path} exists and is not an export; choose another path.")
    tree = jax.tree.map(np.asarray, {**trained.variables, **(extra_arrays or {})})
    metadata = {
        "format_version": FORMAT_VERSION,
        "model": models.name_of(trained.model),
        "settings": trained.model.settings(),
        "sha256": _digest(tree),
        "details": dict(details or {}),
    }
    with _staged_by_first_host(path) as new:
        try:
            ocp.save(new, tree, custom_metadata=metadata)
        except ValueError as error:  # How TensorStore reports a full disk.
            raise OSError(f"Could not write {path}: {first_line(error)}") from error


def read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns all the arrays and the metadata."""
    try:
        with _this_process_only():
            metadata: Any = ocp.metadata(path.absolute()).custom_metadata
            if not isinstance(metadata, dict) or "format_version" not in metadata:
                raise UserError(f"{path} is an Orbax folder that derain_jax did not write.")
            if metadata["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} comes from a newer derain_jax; upgrade to open it.")
            tree: Any = ocp.load(path.absolute())
        if metadata["sha256"] != _digest(tree):
            raise ValueError("its checksum does not match")
        if (metadata["format_version"], metadata["model"]) == (1, "wiper"):
            metadata["settings"] |= {"context": 0, "colour_cues": False, "mask": False}
        return tree, {key: metadata[key] for key in ("model", "settings", "details")}
    except UserError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many types for a damaged folder.
        raise UserError(f"{path} is damaged ({first_line(error)}); copy it again.") from error


def load(path: Path, overrides: Mapping[str, Any] | None = None) -> Trained:
    tree, metadata = read(path)
    model = models.build(metadata["model"], {**metadata["settings"], **(overrides or {})})
    return fit(model, tree, path)


def fit(model: Model, tree: Mapping[str, Any], source: object) -> Trained:
    """Takes the model's variables from `tree`, checking each name and shape."""
    expected = model.variable_shapes()
    variables = {collection: tree.get(collection, {}) for collection in expected}
    wanted, found = (
        {name: leaf.shape for name, leaf in _named_leaves(x)} for x in (expected, variables)
    )
    for name in sorted(wanted.keys() | found.keys()):
        if wanted.get(name) != found.get(name):
            raise UserError(
                f"{source} does not fit the model's settings: {name} is "
                f"{found.get(name, 'absent')}, and should be {wanted.get(name, 'absent')}."
            )
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(variables)):
        raise UserError(f"{source} holds weights that are not finite; use an earlier checkpoint.")
    return Trained(model, variables)


def _named_leaves(tree: Any) -> list[tuple[str, Any]]:
    leaves = jax.tree.leaves_with_path(tree)
    return [(jax.tree_util.keystr(path, simple=True, separator="/"), x) for path, x in leaves]


def _digest(tree: Any) -> str:
    digest = hashlib.sha256()
    for name, leaf in _named_leaves(tree):
        digest.update(name.encode() + np.asarray(leaf).tobytes())
    return digest.hexdigest()


@contextlib.contextmanager
def _staged_by_first_host(path: Path) -> Iterator[Path]:
    first = jax.process_index() == 0
    with atomic.staged(path) if first else contextlib.nullcontext(path) as new:
        if jax.process_count() > 1:
            padded = np.frombuffer(os.fsencode(new).ljust(_MAX_PATH_BYTES, b"\0"), np.uint8)
            shared = multihost_utils.broadcast_one_to_all(padded).astype(np.uint8)
            new = Path(os.fsdecode(shared.tobytes().rstrip(b"\0")))
        yield new
        if first and (marker := new / "commit_success.txt").exists():
            marker.write_text("")  # Orbax puts the full path in it, and exports get shared.


def _this_process_only() -> ocp.Context:
    """Every host reads all the parameters, so none needs to wait for another."""
    context = ocp.Context()
    if jax.process_count() > 1:
        context.multiprocessing.primary_host = jax.process_index()
        context.multiprocessing.active_processes = {jax.process_index()}
    return context
