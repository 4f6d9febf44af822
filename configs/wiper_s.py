"""The shipped model `wiper-s`. Its model card gives the full commands and the scores.

`wiper_s:start` is a first run on small patches at a constant rate, which learns more in a minute.
Give its export to this one as `train.init`.

python -m derain_jax.train --config wiper_s --config.data.clean_dir=PHOTOS
"""

from ml_collections import ConfigDict

from derain_jax.errors import check_choice
from derain_jax.training.config import defaults


def get_config(stage: str = "") -> ConfigDict:
    config = defaults("wiper")
    config.data.patch_size = 128
    config.data.crops_per_image = 8
    config.data.synthetic_share = 0.68
    config.data.validation_images = 24
    config.loss.log_mse = 1.0
    config.loss.log_mse_floor = 1e-4
    config.train.steps = 22_000
    config.train.batch_size = 12
    config.train.cpu_microbatch = 2
    config.train.optimizer = "muon"
    config.train.learning_rate = 8e-4
    config.train.schedule = "linear"
    config.train.warmup = 0.01
    config.train.weight_decay = 0.05
    config.train.clip_norm = 5.0
    config.train.log_every = 200
    config.train.validate_every = 2000
    config.train.checkpoint_every = 1000
    if stage:
        check_choice("The stage", stage, ("start",))
        config.data.update(patch_size=64, crops_per_image=16, synthetic_share=0.72)
        config.train.update(steps=20_000, batch_size=32, cpu_microbatch=8, warmup=0.015)
        config.train.update(learning_rate=1.5e-3, schedule="multistep", milestones=())
    return config
