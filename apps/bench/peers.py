"""What a user would write instead. Each peer takes a workload and returns a job that gives the mean answer.

All run in double precision on every core. `run.py` limits BLAS to one thread, since splitting the paths over
threads is faster.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from timing import CORES
from workloads import LORENZ_NOISE, LORENZ_STEP, SIGMA, STEPS, Workload

Job = Callable[[], float]
KICK = LORENZ_NOISE * LORENZ_STEP**0.5


def over_threads(share: Callable[[np.random.Generator, int], float], paths: int) -> Job:
    def one(seed: int) -> float:
        return share(np.random.Generator(np.random.SFC64(seed)), paths // CORES)

    def job() -> float:
        with ThreadPoolExecutor(CORES) as pool:
            return float(np.mean(list(pool.map(one, range(CORES)))))

    return job


def lorenz_field(arrays: Any, u: Any) -> Any:
    return arrays.stack([10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]])


def mirror_image(arrays: Any, kind: str, y: Any) -> Any:
    if kind == "ball":
        return y / arrays.maximum(arrays.sqrt(arrays.sum(y * y, axis=0)), 1)
    powers = arrays.exp(y - arrays.max(y, axis=0))
    return powers / arrays.sum(powers, axis=0)


def mean_value(work: Workload, columns: Any) -> Any:
    q, b, _ = work.quadratic
    return (columns * (q @ columns / 2 - b[:, None])).sum(axis=0).mean()


def numpy_script(work: Workload) -> Job:
    def lorenz(rng: np.random.Generator, paths: int) -> float:
        u = np.zeros((3, paths))
        u[0] = 1
        for _ in range(STEPS):
            u += LORENZ_STEP * lorenz_field(np, u) + KICK * rng.standard_normal(u.shape)
        return float(u[2].mean())

    def scheme(rng: np.random.Generator, paths: int) -> float:
        q, b, _ = work.quadratic
        y = np.zeros((work.size, paths))
        x, w = y + work.start, y + work.start
        for theta, gain in work.coefficients:
            p = x + theta * (w - x)
            gradient = q @ p + (SIGMA * rng.standard_normal(y.shape) - b[:, None])
            y -= gain * gradient
            w = mirror_image(np, work.kind, y)
            if work.scheme == "hybrid":
                x = p
            elif work.scheme == "averaged":
                x += theta * (w - x)
            elif work.kind == "ball":
                x = mirror_image(np, "ball", p - theta * gain * gradient)
            else:
                x = p * np.exp(-theta * gain * gradient)
                x /= x.sum(axis=0)
        return float(mean_value(work, x))

    return over_threads(lorenz if work.kind == "lorenz" else scheme, work.paths)


def numba_loop(work: Workload) -> Job:
    import numba

    @numba.njit(nogil=True, fastmath=True)
    def lorenz(rng: np.random.Generator, paths: int) -> float:
        heights = 0.0
        for _ in range(paths):
            x, y, z = 1.0, 0.0, 0.0
            for _ in range(STEPS):
                dx, dy, dz = 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z
                x = x + LORENZ_STEP * dx + KICK * rng.standard_normal()
                y = y + LORENZ_STEP * dy + KICK * rng.standard_normal()
                z = z + LORENZ_STEP * dz + KICK * rng.standard_normal()
            heights += z
        return heights / paths

    if work.kind == "lorenz":
        return over_threads(lorenz, work.paths)
    q, b, _ = work.quadratic
    size, start, coefficients, block = work.size, work.start, work.coefficients, min(256, work.paths // CORES)
    # Numba compiles these as constants, so each scheme gets a loop without the others' branches.
    on_ball, averaged, descends = (
        work.kind == "ball",
        work.scheme == "averaged",
        work.scheme == "three-sequence",
    )

    @numba.njit(nogil=True, fastmath=True)
    def scheme(rng: np.random.Generator, paths: int) -> float:
        values, image, product = 0.0, np.empty(size), np.empty((block, size))
        for _ in range(paths // block):
            y = np.zeros((block, size))
            x = y + start
            p = x.copy() if averaged else x
            for step in range(STEPS + averaged):
                theta, gain = coefficients[min(step, STEPS - 1)]
                late_theta = coefficients[step - 1, 0] if averaged and step > 0 else 0.0
                for row in range(block):
                    total, top = 0.0, 0.0 if on_ball else y[row].max()
                    for j in range(size):
                        image[j] = y[row, j] if on_ball else np.exp(y[row, j] - top)
                        total += image[j] * image[j] if on_ball else image[j]
                    scale = 1 / (max(total**0.5, 1.0) if on_ball else total)
                    for j in range(size):
                        if averaged:  # the last step's mix, which waited for this mirror image
                            x[row, j] += late_theta * (scale * image[j] - x[row, j])
                            p[row, j] = x[row, j] + theta * (scale * image[j] - x[row, j])
                        else:
                            x[row, j] += theta * (scale * image[j] - x[row, j])
                if step == STEPS:
                    break
                np.dot(p, q, product)
                for row in range(block):
                    total = 0.0
                    for j in range(size):
                        move = gain * (product[row, j] - b[j] + SIGMA * rng.standard_normal())
                        y[row, j] -= move
                        if descends:
                            image[j] = theta * move
                    if descends:
                        for j in range(size):
                            x[row, j] = x[row, j] - image[j] if on_ball else x[row, j] * np.exp(-image[j])
                            total += x[row, j] * x[row, j] if on_ball else x[row, j]
                        scale = 1 / (max(total**0.5, 1.0) if on_ball else total)
                        for j in range(size):
                            x[row, j] *= scale
            values += (x * (x @ q / 2 - b)).sum()
        return values / paths

    return over_threads(scheme, work.paths)


def over_devices(share: Callable[[Any], Any]) -> Job:
    import jax

    jax.config.update("jax_enable_x64", True)
    compiled, keys = jax.pmap(share), jax.random.split(jax.random.key(1), CORES)
    return lambda: float(compiled(keys).mean())


def jax_scan(work: Workload) -> Job:
    import jax
    from jax import numpy as jnp

    shape = (work.size, work.paths // CORES)

    def lorenz(key: Any) -> Any:
        def advance(u: Any, step_key: Any) -> Any:
            return u + LORENZ_STEP * lorenz_field(jnp, u) + KICK * jax.random.normal(step_key, shape), None

        return jax.lax.scan(advance, jnp.zeros(shape).at[0].set(1), jax.random.split(key, STEPS))[0][2].mean()

    def hybrid(key: Any) -> Any:
        q, b, _ = work.quadratic

        def advance(state: Any, given: Any) -> Any:
            (theta, gain), step_key = given
            x = state[0] + theta * (mirror_image(jnp, work.kind, state[1]) - state[0])
            return (
                x,
                state[1] - gain * (q @ x - b[:, None] + SIGMA * jax.random.normal(step_key, shape)),
            ), None

        first = (jnp.zeros(shape) + work.start, jnp.zeros(shape))
        return mean_value(
            work, jax.lax.scan(advance, first, (work.coefficients, jax.random.split(key, STEPS)))[0][0]
        )

    return over_devices(lorenz if work.kind == "lorenz" else hybrid)


def diffrax_euler(work: Workload) -> Job:
    """It has no hybrid scheme, so on a flow it takes Euler-Maruyama steps, which cost the same."""
    import diffrax
    import jax
    import lineax
    from jax import numpy as jnp

    def end_state(key: Any, drift: Any, diffusion: Any, first: Any, t0: float, dt: float) -> Any:
        # The path that cannot be revisited, and no saving for gradients: its fastest settings.
        noise = diffrax.ControlTerm(diffusion, diffrax.UnsafeBrownianPath((work.size,), key))
        terms = diffrax.MultiTerm(diffrax.ODETerm(drift), noise)
        span = (t0, t0 + STEPS * dt, dt)
        return diffrax.diffeqsolve(terms, diffrax.Euler(), *span, first, adjoint=diffrax.ForwardMode()).ys

    def lorenz(key: Any) -> Any:
        spread = lineax.DiagonalLinearOperator(jnp.full(3, LORENZ_NOISE))
        first = jnp.array([1.0, 0.0, 0.0])
        return end_state(
            key, lambda t, u, _: lorenz_field(jnp, u), lambda *_: spread, first, 0.0, LORENZ_STEP
        )[0]

    def flow(key: Any) -> Any:
        q, b, dt = work.quadratic
        zero = jnp.zeros(work.size)

        def drift(t: Any, state: Any, _: Any) -> Any:
            x, y = state
            return 2 / t * (mirror_image(jnp, work.kind, y) - x), 2 * t / (1 + t**1.5) * (b - q @ x)

        def diffusion(t: Any, *_: Any) -> Any:
            factor = -2 * t / (1 + t**1.5) * SIGMA * dt**0.5
            return lineax.FunctionLinearOperator(
                lambda dw: (0 * dw, factor * dw), jax.eval_shape(lambda: zero)
            )

        return end_state(key, drift, diffusion, (zero + work.start, zero), dt, dt)[0][0]

    def share(key: Any) -> Any:
        ends = jax.vmap(lorenz if work.kind == "lorenz" else flow)(jax.random.split(key, work.paths // CORES))
        return ends[:, 2].mean() if work.kind == "lorenz" else mean_value(work, ends.T)

    return over_devices(share)


PEERS: dict[str, Callable[[Workload], Job]] = {
    "Numba": numba_loop,
    "NumPy": numpy_script,
    "JAX": jax_scan,
    "Diffrax": diffrax_euler,
}
