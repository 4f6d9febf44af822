"""The settings that every config has, and loading a config with its overrides."""

import difflib
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from derain_jax import models
from derain_jax.data.rain import RainSettings
from derain_jax.errors import UserError, check_at_least, check_choice, first_line

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the configs inside the package, and a checkout beside it.
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def defaults(model: str) -> ConfigDict:
    """The config to start from. docs/training.md describes each setting."""
    config = ConfigDict(
        {
            "seed": 0,
            "model": {"name": model, **models.build(model, {}).settings()},
            "data": {
                "dir": "",
                "name": "",
                "layout": "auto",
                "weights": "",
                "test_dir": "",
                "validation_images": 16,
                "patch_size": 64,
                "sampling": "random",
                "stride": 80,
                "crops_per_image": 8,
                "scene_crop": 0.95,
                "flip": True,
                "rotate": False,
                "clean_dir": "",
                "streaks_dir": "",
                "synthetic_share": placeholder(float),
                "rain": RainSettings()._asdict(),
            },
            "loss": {
                "ssim": 0.0,
                "mse": 0.0,
                "log_mse": 0.0,
                "log_mse_floor": 3e-5,
                "smooth_l1": 0.0,
                "perceptual": 0.0,
                "vgg_weights": "timm/vgg16.tv_in1k",
                "final_weight": 1.0,
                "intermediate_weight": 0.0,
            },
            "train": {
                "steps": 1000,
                "batch_size": 16,
                "optimizer": "adam",
                "learning_rate": 1e-3,
                "schedule": "multistep",
                "milestones": (0.3, 0.5, 0.8),
                "decay": 0.2,
                "warmup": 0.0,
                "weight_decay": 0.0,
                "clip_norm": 0.0,
                "precision": "fast",
                "cpu_microbatch": 1,
                "init": "",
                "log_every": 50,
                "validate_every": 1000,
                "checkpoint_every": 500,
                "protocol": "y",
            },
        }
    )
    return config.lock()


def shipped_names() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.py"))


def split_name(name: str) -> tuple[Path, str]:
    """The file that `FILE[:ARGUMENT]` or `SHIPPED[:ARGUMENT]` names, and the argument."""
    for file, argument in ((name, ""), name.rpartition(":")[::2]):
        if file in shipped_names():
            return _SHIPPED / f"{file}.py", argument
        if Path(file).expanduser().is_file():
            return Path(file).expanduser(), argument
    raise UserError(f"{name} is no file and no shipped config ({', '.join(shipped_names())}).")


def load_config(name: str, overrides: Mapping[str, str] | None = None) -> ConfigDict:
    """Runs the file's `get_config`, then applies overrides such as `{"train.steps": "200"}`."""
    path, argument = split_name(name)
    try:
        get_config = runpy.run_path(str(path))["get_config"]
        config = get_config(argument) if argument else get_config()
        expected = defaults(config.model.name)
    except UserError:
        raise
    except Exception as error:  # The file is the user's program.
        raise UserError(
            f"{path} gave no config: {type(error).__name__}: {first_line(error)}. "
            "It must define get_config(), starting from defaults() or load_config()."
        ) from error
    for key, value in flatten(config).items():
        _set(expected, key, value)
    for key, text in (overrides or {}).items():
        _set(expected, key, _parse(expected, key, text))
    return expected


def build_model(config: ConfigDict) -> models.Model:
    settings = config.model.to_dict()
    return models.build(settings.pop("name"), settings)


def check(config: ConfigDict) -> None:
    """Refuses what would otherwise fail only after the data is prepared."""
    values = flatten(config)
    counts = ["steps", "batch_size", "cpu_microbatch", "log_every"]
    counts = [f"train.{key}" for key in (*counts, "validate_every", "checkpoint_every")]
    check_at_least(1, **{key: values[key] for key in (*counts, "data.patch_size")})
    check_at_least(0, **{k: v for k, v in values.items() if isinstance(v, int | float)})
    check_choice("train.precision", config.train.precision, ("float32", "fast"))
    check_choice("train.protocol", config.train.protocol, ("y", "prenet", "rgb"))
    multiple = build_model(config).multiple
    if config.data.patch_size % multiple:
        raise UserError(f"data.patch_size must be a multiple of {multiple} for this model.")


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, ConfigDict | dict)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _section(config: ConfigDict, key: str) -> tuple[ConfigDict, str]:
    if key not in (known := flatten(config)):
        close = difflib.get_close_matches(key, known, 1)
        hint = f"did you mean {close[0]}?" if close else "docs/training.md lists them."
        raise UserError(f"The config has no setting {key}; {hint}")
    section, _, field = key.rpartition(".")
    return (config[section] if section else config), field


def _set(config: ConfigDict, key: str, value: Any) -> None:
    section, field = _section(config, key)
    try:
        section[field] = tuple(value) if isinstance(value, list) else value
    except TypeError:
        raise UserError(f"{key} is {value!r}; give a value like {section[field]!r}.") from None


def _parse(config: ConfigDict, key: str, text: str) -> Any:
    section, field = _section(config, key)
    kind = section.get_type(field)
    try:
        if kind is bool:
            return _BOOLEANS[text.lower()]
        if kind is tuple:
            item_type = type(section[field][0]) if section[field] else float
            return tuple(item_type(x) for x in text.strip("()[] ").split(",") if x.strip())
        return kind(text)
    except (KeyError, ValueError):
        raise UserError(f"{key} is {text!r}; give a value of type {kind.__name__}.") from None
