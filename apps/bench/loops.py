"""The Numba loops of shapes.py. Each returns the sum, over its paths, of the quantity at the end."""

import numba
import numpy as np
from numpy.typing import NDArray
from workloads import Array

jit = numba.njit(nogil=True, fastmath=True)


@jit
def double_well(rng: np.random.Generator, paths: int, steps: int) -> float:
    dt, ends = 1e-3, 0.0
    kick = 0.7 * dt**0.5
    for _ in range(paths):
        x = 1.0
        for _ in range(steps):
            x = x + dt * (x - x * x * x) + kick * rng.standard_normal()
        ends += x
    return ends


@jit
def heston(rng: np.random.Generator, paths: int, steps: int) -> float:
    dt, payoffs = 1 / steps, 0.0
    for _ in range(paths):
        stock, v = 100.0, 0.04
        for _ in range(steps):
            positive = max(v, 0.0)
            spread = np.sqrt(positive * dt)
            first, second = spread * rng.standard_normal(), spread * rng.standard_normal()
            stock *= 1 + 0.03 * dt + first
            v += 2 * dt * (0.04 - positive) - 0.18 * first + 0.24 * second
        payoffs += max(stock - 100, 0.0)
    return payoffs


@jit
def lorenz96(rng: np.random.Generator, paths: int, steps: int, size: int) -> float:
    dt, ends = 1e-3, 0.0
    kick = 0.5 * dt**0.5
    rates = np.empty(size)
    for _ in range(paths):
        ring = np.full(size + 3, 8.0)  # with two cells before and one after, so that no index wraps
        for _ in range(steps):
            ring[0], ring[1], ring[-1] = ring[size], ring[size + 1], ring[2]
            for j in range(size):
                rates[j] = (ring[j + 3] - ring[j]) * ring[j + 1] - ring[j + 2] + 8
            for j in range(size):
                ring[j + 2] += dt * rates[j] + kick * rng.standard_normal()
        ends += ring[2]
    return ends


@jit
def half_mean_square(features: Array, target: Array, x: Array) -> float:
    return float(np.mean((np.sum(features * x, axis=1) - target) ** 2)) / 2


@jit
def sgd(rng: np.random.Generator, paths: int, steps: int, features: Array, target: Array) -> float:
    rows, size = features.shape
    losses = 0.0
    for _ in range(paths):
        x = np.zeros(size)
        for _ in range(steps):
            i = int(rows * rng.random())
            prediction = 0.0
            for j in range(size):
                prediction += features[i, j] * x[j]
            push = 1e-3 * (target[i] - prediction)
            for j in range(size):
                x[j] += push * features[i, j]
        losses += half_mean_square(features, target, x)
    return losses


@jit
def watched_sgd(
    rng: np.random.Generator, paths: int, steps: int, features: Array, target: Array, best: Array
) -> float:
    rows, size = features.shape
    losses = 0.0
    for _ in range(paths):
        x, energy, rises = np.zeros(size), float(np.sum(best**2)), 0.0
        for _ in range(steps):
            i = int(rows * rng.random())
            prediction = 0.0
            for j in range(size):
                prediction += features[i, j] * x[j]
            push = 1e-3 * (target[i] - prediction)
            before, energy = energy, 0.0
            for j in range(size):
                x[j] += push * features[i, j]
                energy += (x[j] - best[j]) ** 2
            rises += max(energy - before - 1, 0.0)
        losses += half_mean_square(features, target, x) + rises
    return losses


@jit
def logistic_descent(steps: int, features: Array, labels: Array) -> float:
    """Its products are those of the BLAS, on all cores."""
    x = np.zeros(features.shape[1])
    for _ in range(steps):
        slopes = -labels / (1 + np.exp(labels * (features @ x)))
        x -= 1e-3 * (slopes @ features / len(labels) + 2e-3 * x)
    return float(np.mean(np.log1p(np.exp(-labels * (features @ x)))) + 1e-3 * (x @ x))


@jit
def three_sequence(
    rng: np.random.Generator,
    paths: int,
    steps: int,
    features: Array,
    target: Array,
    mixes: Array,
    gains: Array,
    radius: float,
) -> float:
    rows, size = features.shape
    losses = 0.0
    for _ in range(paths):
        x, y, onto_ball = np.zeros(size), np.zeros(size), 1.0
        for k in range(steps):
            i = int(rows * rng.random())
            prediction = 0.0
            for j in range(size):
                x[j] += mixes[k] * (onto_ball * y[j] - x[j])
                prediction += features[i, j] * x[j]
            push = gains[k] * (target[i] - prediction)
            x_square = y_square = 0.0
            for j in range(size):
                y[j] += push * features[i, j]
                x[j] += mixes[k] * push * features[i, j]
                y_square += y[j] ** 2
                x_square += x[j] ** 2
            onto_ball = radius / max(np.sqrt(y_square), radius)
            if x_square > radius**2:
                x *= radius / np.sqrt(x_square)
        losses += half_mean_square(features, target, x)
    return losses


@jit
def sparse_sgd(
    rng: np.random.Generator,
    paths: int,
    steps: int,
    places: NDArray[np.int64],
    entries: Array,
    labels: Array,
    size: int,
) -> float:
    """x is kept as a factor times a vector, so that the ridge touches no entry."""
    rows, filled = entries.shape
    step, ridge, losses = 0.1, 1e-4, 0.0
    for _ in range(paths):
        z, factor = np.zeros(size), 1.0
        for _ in range(steps):
            i = int(rows * rng.random())
            product = 0.0
            for n in range(filled):
                product += entries[i, n] * z[places[i, n]]
            push = step * labels[i] / (1 + np.exp(labels[i] * factor * product))
            factor *= 1 - 2 * step * ridge
            for n in range(filled):
                z[places[i, n]] += push / factor * entries[i, n]
        z *= factor
        losses += ridge * np.sum(z * z)
        for i in range(rows):
            losses += np.log1p(np.exp(-labels[i] * np.sum(entries[i] * z[places[i]]))) / rows
    return losses
