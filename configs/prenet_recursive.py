"""PReNet-RecSSIM: every stage is supervised, so the model can stop at any of them.

The authors' published checkpoint scores 29.12 / 0.895 on Rain100H (protocol prenet).
"""

from ml_collections import ConfigDict

from derain_jax.training.config import load_config


def get_config() -> ConfigDict:
    config = load_config("prenet_lstm")
    config.loss.intermediate_weight = 0.5
    config.loss.final_weight = 1.5
    return config
