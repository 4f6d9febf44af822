"""How much arithmetic a model does."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from derain_jax.models.base import Model
from derain_jax.ops.frame import Frame

_SIDE = 192


def operations_per_pixel(model: Model) -> float:
    images = jax.ShapeDtypeStruct((1, _SIDE, _SIDE, 3), jnp.float32)
    traced = jax.make_jaxpr(model.apply)(model.variable_shapes(), images, Frame())
    return _operations(traced.jaxpr) / _SIDE**2


def _operations(jaxpr: Any) -> float:
    """Counts the multiplications and additions of direct convolutions and matrix products."""
    total = 0.0
    for equation in jaxpr.eqns:
        inner = sum(_operations(x) for x in equation.params.values() if hasattr(x, "eqns"))
        total += inner * equation.params.get("length", 1)
        shapes = [variable.aval.shape for variable in equation.invars]
        if equation.primitive.name == "conv_general_dilated":
            total += 2 * equation.outvars[0].aval.size * math.prod(shapes[1][:-1])
        elif equation.primitive.name == "dot_general":
            summed = [shapes[0][axis] for axis in equation.params["dimension_numbers"][0][0]]
            total += 2 * equation.outvars[0].aval.size * math.prod(summed)
    return total
