"""PReNet-GRU: a GRU in place of the LSTM.

The authors' published checkpoint scores 29.07 / 0.896 on Rain100H (protocol prenet).
"""

from ml_collections import ConfigDict

from derain_jax.training.config import load_config


def get_config() -> ConfigDict:
    config = load_config("prenet_lstm")
    config.model.cell = "gru"
    return config
