"""PReNet_x: a stage sees only the last estimate, without the rainy image.

The authors' published checkpoint scores 28.90 / 0.895 on Rain100H (protocol prenet).
"""

from ml_collections import ConfigDict

from derain_jax.training.config import load_config


def get_config() -> ConfigDict:
    config = load_config("prenet_lstm")
    config.model.rainy_input = False
    return config
