"""A large Wiper for accelerators, sized to a fifth of Restormer's 141 GMAC at 256x256.

It has not been trained in full. It takes the same data settings as `wiper_s`.
"""

from ml_collections import ConfigDict

from derain_jax.training.config import load_config


def get_config() -> ConfigDict:
    config = load_config("wiper_s")
    config.model.widths = (96, 192, 352)
    config.model.encoder_blocks = (2, 2, 3)
    config.model.decoder_blocks = (1, 2)
    config.train.steps = 300_000
    config.train.batch_size = 64
    config.train.learning_rate = 1e-3
    return config
