"""Layers of rain streaks on black, drawn in jnp by convolving random drops with a line."""

import jax
import jax.numpy as jnp

from derain_jax.data.dice import Dice

_SOFT_LAYERS = 3
_MAX_HARD_LAYERS = 5
# Streaks are drawn on a canvas this much larger, since convolution by FFT wraps around.
_MARGIN = 32


def smear(
    shape: tuple[int, ...],
    angle: jax.Array,
    length: jax.Array,
    width: jax.Array,
    taper: float = 0.1,
) -> jax.Array:
    """The spectrum of a line that sums to one, with soft ends and a Gaussian profile."""
    down, right = jnp.fft.fftfreq(shape[0])[:, None], jnp.fft.rfftfreq(shape[1])
    along = down * jnp.cos(angle) + right * jnp.sin(angle)
    across = right * jnp.cos(angle) - down * jnp.sin(angle)
    spread = (width * across) ** 2 + ((width + taper * length) * along) ** 2
    return jnp.sinc(length * along) * jnp.exp(-2 * jnp.pi**2 * spread)


def soft_streaks(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Layers of drops at different depths, each smeared by its motion and blurred."""
    dice_key, drops_key = jax.random.split(key)
    dice, canvas = Dice(dice_key), (shape[0] + _MARGIN, shape[1] + _MARGIN)
    wind = (dice.uniform(-0.4, 0.4) + dice.uniform(-0.4, 0.4)) * (1 + dice.chance(0.2))
    base_length, strength = dice.log_uniform(4, 60), dice.log_uniform(0.15, 1.1)
    spectrum = jnp.zeros(())
    for layer, chances in enumerate(jax.random.uniform(drops_key, (_SOFT_LAYERS, *canvas))):
        length = base_length * dice.log_uniform(0.6, 1.6)
        width = dice.log_uniform(0.4, 0.9 + 0.6 * layer)
        area = _area(length, width)
        coverage = dice.log_uniform(0.08, 3) / (1 + 2 * layer)
        drops = (1 - chances * area / coverage).clip(0) ** 2
        peak = strength * dice.uniform(0.5, 1.2) / (1 + coverage) ** 0.8
        shown = dice.chance(0.6 if layer else 1)
        line = smear(canvas, wind + dice.uniform(-0.08, 0.08), length, width)
        spectrum += jnp.fft.rfft2(drops) * line * area * peak * shown
    return jnp.fft.irfft2(spectrum, canvas)[: shape[0], : shape[1]]


def hard_streaks(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """A downpour: piled layers of long, even lines, which may cross."""
    dice_key, drops_key = jax.random.split(key)
    dice, canvas = Dice(dice_key), (shape[0] + _MARGIN, shape[1] + _MARGIN)
    wind, gusts = dice.uniform(-0.3, 0.3), dice.log_uniform(0.05, 0.7)
    count = dice.uniform(0.6, _MAX_HARD_LAYERS)
    base_length, base_width = dice.log_uniform(38, 90), dice.uniform(0.5, 0.85)
    brightness, blur = dice.uniform(0.17, 0.38), dice.uniform(0.25, 0.6)
    hardness = 1 / dice.uniform(0.05, 1.4).clip(max=1)
    total = jnp.zeros(canvas)
    for layer, chances in enumerate(jax.random.uniform(drops_key, (_MAX_HARD_LAYERS, *canvas))):
        length = base_length * dice.log_uniform(0.75, 1.3)
        width = base_width * dice.uniform(0.9, 1.15)
        area = _area(length, width)
        drops = chances * area < dice.log_uniform(0.12, 0.55)
        line = smear(canvas, wind + gusts * dice.uniform(-1, 1), length, width, taper=0.03)
        lines = jnp.fft.irfft2(jnp.fft.rfft2(drops) * line * area, canvas)
        lines = (0.5 + hardness * (lines - 0.5)).clip(0, 1)
        total += lines * brightness * dice.uniform(0.65, 1.35) * (layer < count)
    # Three taps, as a narrow Gaussian made from its spectrum would ring.
    side = jnp.exp(-0.5 / blur**2)
    for axis in (0, 1):
        total = (total + side * (jnp.roll(total, 1, axis) + jnp.roll(total, -1, axis))) / (
            1 + 2 * side
        )
    return total[: shape[0], : shape[1]]


def _area(length: jax.Array, width: jax.Array) -> jax.Array:
    """What a line of peak one sums to."""
    return length * width * (2 * jnp.pi) ** 0.5
