"""The shipped model `wiper-s`. Its model card gives the full command and the scores.

python -m derain_jax.train --config wiper_s --config.data.clean_dir=PHOTOS
"""

from ml_collections import ConfigDict

from derain_jax.training.config import defaults


def get_config() -> ConfigDict:
    config = defaults("wiper")
    config.data.patch_size = 64
    config.data.crops_per_image = 16
    config.data.synthetic_share = 0.72
    config.data.validation_images = 24
    config.loss.log_mse = 1.0
    config.loss.log_mse_floor = 1e-4
    config.train.steps = 30_000
    config.train.batch_size = 32
    config.train.cpu_microbatch = 8
    config.train.optimizer = "muon"
    config.train.learning_rate = 1.5e-3
    config.train.milestones = ()
    config.train.warmup = 0.01
    config.train.weight_decay = 0.05
    config.train.clip_norm = 5.0
    config.train.log_every = 200
    config.train.validate_every = 2000
    config.train.checkpoint_every = 1000
    return config
