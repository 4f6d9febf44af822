"""Rain synthesis in jnp: turns a clean image into a training pair, on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from derain_jax.data.dice import Dice
from derain_jax.data.streaks import hard_streaks, smear, soft_streaks


class RainSettings(NamedTuple):
    """Each is a share of the samples.

    Attributes:
        dry: Have no rain at all.
        heavy: Of the rainy ones, get a downpour of hard, crossing lines.
        rendered: Of the other rainy ones, use a rendered streak layer, where there are any.
            The rest get soft streaks.
        enlarged: Have their rain, and often their scene, enlarged up to four times.
        textured: Get a fence, grass or fur, which looks like rain but must stay.
        hazy: Of those with soft streaks, lie under a veil.
        noisy: Get sensor noise, which must stay too.
        jpeg: Are compressed, afterwards and on the host.
    """

    dry: float = 0.1
    heavy: float = 0.3
    rendered: float = 0.72
    enlarged: float = 0.12
    textured: float = 0.06
    hazy: float = 0.3
    noisy: float = 0.1
    jpeg: float = 0.12


def add_rain(
    key: jax.Array,
    scene: jax.Array,
    layer: jax.Array | None = None,
    settings: RainSettings = RainSettings(),  # noqa: B008 (immutable)
) -> tuple[jax.Array, jax.Array]:
    """Returns a rainy image and its clean one, from an HxWx3 scene in [0, 1].

    The clean image is the scene after the changes that a model must not undo. `layer` is an HxW
    picture of rendered streaks on black. Use `jax.vmap` or `jax.lax.map` for a batch.
    """
    dice_key, streaks_key, noise_key = jax.random.split(key, 3)
    dice, shape = Dice(dice_key), scene.shape[:2]

    heavy = dice.chance(settings.heavy)
    soft = ~heavy & ~dice.chance(0 if layer is None else settings.rendered)
    kinds = [
        lambda: jnp.zeros(shape) if layer is None else layer * dice.uniform(0.75, 1.2),
        lambda: soft_streaks(streaks_key, shape),
        lambda: hard_streaks(streaks_key, shape),
    ]
    streaks = lax.switch(soft + 2 * heavy, kinds)[..., None]

    def enlarged() -> tuple[jax.Array, jax.Array]:
        zoom = dice.uniform(1.2, 4)
        return _enlarge(streaks, zoom), _enlarge(scene, jnp.where(dice.chance(0.6), zoom, 1))

    streaks, scene = lax.cond(dice.chance(settings.enlarged), enlarged, lambda: (streaks, scene))
    textured = dice.chance(settings.textured)
    scene = lax.cond(textured, lambda: _add_texture(dice, scene, noise_key), lambda: scene)
    scene = scene.clip(0, 1)

    # Rain adds light; in a camera, the brighter the scene the less it shows.
    shading = soft * dice.uniform(-0.5, 1.5).clip(0, 1)
    tint = 1 + soft * dice.colour(-0.06, 0.06)
    veil = soft * dice.chance(settings.hazy) * dice.uniform(0, 0.25)
    hazy = scene + veil * (dice.uniform(0.6, 1) - scene)
    rainy = hazy + streaks.clip(0) * tint * (1 - shading * hazy)
    rainy = jnp.where(dice.chance(settings.dry), scene, rainy)

    grain = lax.cond(
        dice.chance(settings.noisy),
        lambda: dice.log_uniform(0.002, 0.025) * jax.random.normal(noise_key, scene.shape),
        lambda: jnp.zeros(scene.shape),
    )
    return (rainy + grain).clip(0, 1), (scene + grain).clip(0, 1)


def _enlarge(image: jax.Array, zoom: jax.Array) -> jax.Array:
    scale, shift = jnp.stack([zoom, zoom]), jnp.zeros(2)
    return jax.image.scale_and_translate(image, image.shape, (0, 1), scale, shift, "cubic")


def _add_texture(dice: Dice, scene: jax.Array, key: jax.Array) -> jax.Array:
    """Overlays regular bars, or strands that take the scene's own colour."""
    shape, angle = scene.shape[:2], dice.uniform(-0.6, 0.6)
    across = jnp.arange(shape[1]) * jnp.cos(angle) - jnp.arange(shape[0])[:, None] * jnp.sin(angle)
    period = dice.log_uniform(5, 30)
    from_bar = jnp.abs(across % period - period / 2)
    bars = (dice.uniform(0.8, 2.2) - from_bar).clip(0, 1)[..., None]
    fence = scene + bars * (dice.uniform(0.05, 0.9) + dice.colour(-0.1, 0.1) - scene)

    line = smear(shape, angle, dice.log_uniform(6, 24), dice.uniform(0.4, 1))
    strands = jnp.fft.irfft2(jnp.fft.rfft2(jax.random.normal(key, shape)) * line, shape)[..., None]
    fur = scene * dice.colour(0.5, 1) * (1 + dice.uniform(0.1, 0.35) * strands / strands.std())
    return jnp.where(dice.chance(0.5), fence, fur)
