"""Random scalars for jnp code that needs many of them."""

import jax
import jax.numpy as jnp

_DRAWS = 64


class Dice:
    """Draws from one block of random numbers, which costs far less than a key for each."""

    def __init__(self, key: jax.Array) -> None:
        self._values = jax.random.uniform(key, (_DRAWS,))
        self._places = iter(range(_DRAWS))

    def uniform(self, low: float = 0, high: float = 1) -> jax.Array:
        return low + (high - low) * self._values[next(self._places)]

    def log_uniform(self, low: float, high: float) -> jax.Array:
        return low * (high / low) ** self.uniform()

    def chance(self, probability: float) -> jax.Array:
        return self.uniform() < probability

    def colour(self, low: float, high: float) -> jax.Array:
        return jnp.stack([self.uniform(low, high) for _ in range(3)])
