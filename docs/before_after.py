"""Draws the README's picture: a public-domain photo under generated rain, and wiper-s's result."""

from pathlib import Path

import jax
import numpy as np
from PIL import Image
from skimage import data

import derain_jax
from derain_jax.data.rain import RainSettings, add_rain
from derain_jax.ops.pixels import from_float, to_float

settings = RainSettings(dry=0, heavy=0, enlarged=0, textured=0, hazy=0, noisy=0)
rainy, _ = add_rain(jax.random.key(1), to_float(data.rocket()), settings=settings)
rainy = from_float(np.asarray(rainy), np.uint8)
gap = np.full((len(rainy), 8, 3), 255, np.uint8)
picture = np.hstack([rainy, gap, derain_jax.load()(rainy)])
Image.fromarray(picture).save(Path(__file__).with_suffix(".jpg"), quality=90)
