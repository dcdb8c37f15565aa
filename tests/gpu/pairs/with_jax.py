"""`with_jax.py NAME` has one flaw, at its `# line:` comment. `with_jax.py NAME mended` has none."""

import jax
import numpy
from turn import run_pair

POINTS = 32768

normal = numpy.random.default_rng(0).standard_normal
centers = jax.device_put(normal(1 << 18, "float32"))


@jax.jit
def density(points, centers):
    """It fuses into one reduction, which compiles quickly and runs for several milliseconds."""
    distances = points[:, None] - centers
    return jax.numpy.exp(-distances * distances).sum(1)


def recompile(is_mended):
    batches = [normal(POINTS - 64 * index, "float32") for index in range(6)]
    if is_mended:
        batches = [numpy.pad(batch, (0, POINTS - len(batch))) for batch in batches]
    batches = jax.device_put(batches)

    def step(number):
        density(batches[number // 20], centers).block_until_ready()  # line: recompile

    return step, 20 * len(batches)


def numpy_batch(is_mended):
    made_once = jax.device_put(normal(POINTS, "float32"))

    def step(_):
        if is_mended:
            return density(made_once, centers)
        return density(normal((24, POINTS)).mean(0).astype("float32"), centers)  # line: numpy-batch

    return step, 60


run_pair({"recompile": recompile, "numpy-batch": numpy_batch}, jax.block_until_ready)
