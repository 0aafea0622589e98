"""Every core and varied workload, under jax.jit."""

import jax
import jax_core
import jax_varied
from common import Array, Run

jax.config.update("jax_enable_x64", True)


def prepare(name: str, inputs: list[Array]) -> Run:
    program = (vars(jax_core) | vars(jax_varied))[name]
    compiled = jax.jit(lambda *args: program(*args))  # a new function, so that its first call compiles
    args = [jax.numpy.asarray(array) for array in inputs]
    return lambda: compiled(*args).block_until_ready()
