# Generated from discretize/study/schema.cpp by tests/discretize/schema_pages_test.cpp.
# ruff: noqa: E501
# fmt: off
"""The tables of an experiment, for type checkers and editors. docs/keys.md says what each key means."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from numpy.typing import ArrayLike, NDArray

_Entry = TypeVar("_Entry")
Listed: TypeAlias = Sequence[_Entry] | NDArray[Any]
Formula: TypeAlias = str | float
Function: TypeAlias = Callable[..., Any]


class Envelope(TypedDict, total=False):
    slopes: Listed[Listed[float]] | None
    offsets: Listed[float] | None
    L: float | None
    mu: float | None


class Synthetic(TypedDict, total=False):
    n: int | None
    d: int | None
    seed: int | None


class Problem(TypedDict, total=False):
    objective: Literal["least-squares", "logistic", "quadratic", "formula", "envelope"] | Function | None
    Q: Listed[Listed[float]] | None
    b: Listed[float] | None
    f: Formula | None
    variables: Listed[str] | None
    parameters: Mapping[str, Formula] | None
    envelope: Envelope | None
    data: str | Any | None
    synthetic: Synthetic | None
    target: str | int | None
    features: Listed[str | int] | None
    header: bool | None
    row_names: bool | None
    keep_totals: bool | None
    delimiter: str | None
    decimal: Literal[".", ","] | None
    comments: bool | None
    skip_lines: Listed[int] | None
    intercept: bool | None
    standardize: bool | None
    ridge: float | None
    geometry: Literal["euclidean", "ball", "box", "simplex", "hull"] | None
    radius: float | None
    lower: float | Listed[float] | None
    upper: float | Listed[float] | None
    vertices: Listed[Listed[float]] | None
    x0: Listed[float] | None
    L: float | None
    optimum: Listed[float] | None
    gradient: Function | None
    probe: bool | None


class Noise(TypedDict, total=False):
    sigma: Formula | Listed[Formula] | Listed[Formula | Listed[Formula]] | None
    q: float | None
    batch: int | None


class Flow(TypedDict, total=False):
    name: Literal["accelerated", "accelerated-strong", "krichene-bartlett", "mirror", "mertikopoulos-staudigl"] | None
    parameters: Mapping[str, Formula] | None
    A: Formula | None
    beta: Formula | None
    s: Formula | None
    mu: float | None
    delta: float | None


class Lyapunov(TypedDict, total=False):
    V: Formula | None
    rate: Formula | None
    offset: Formula | None
    domain: str | None


class Sde(TypedDict, total=False):
    state: Listed[str] | None
    x0: Listed[Formula | Listed[Formula]] | None
    parameters: Mapping[str, Formula] | None
    drift: Listed[Formula] | Function | None
    diffusion: Listed[Formula | Listed[Formula]] | Function | None
    calculus: Literal["ito", "stratonovich"] | None
    nonnegative: Listed[str] | None
    observe: Mapping[str, Formula] | None
    exact: Listed[Formula] | None
    lyapunov: Lyapunov | None
    noise: str | None
    probe: bool | None


class Start(TypedDict, total=False):
    step: float | None
    state: Mapping[str, float | Listed[float]] | None
    noise: Listed[float] | None


class Claim(TypedDict, total=False):
    energy: Formula | None
    rate: Formula | None
    offset: Formula | None
    domain: str | None
    exponent: float | None
    ledger: bool | None
    start: Start | None


class Prove(TypedDict, total=False):
    L: float | None
    mu: float | None
    distance: float | None
    variance: float | None
    constraint: Literal["none", "convex-set", "any-norm"] | None
    steps: int | None
    measure: Formula | None


class Run(TypedDict, total=False):
    methods: Listed[str] | None
    t0: float | None
    dt: float | None
    t1: float | None
    steps: int | None
    paths: int | None
    seed: int | None
    save_at: Listed[float] | None
    save_steps: Listed[int] | None
    save_every: int | None
    keep_paths: int | None
    increments: str | PathLike[str] | ArrayLike | None
    keep_increments: bool | None
    tune: bool | None
    levels: int | None
    budget: float | None


class Report(TypedDict, total=False):
    coordinates: Listed[int] | None
    target_gaps: Listed[float] | None


class Method(TypedDict, total=False):
    kind: str | None
    L: Formula | None
    M: Formula | None
    b: Formula | None
    gamma: Formula | None
    s: Formula | None
    step: Formula | Function | None
    theta: Formula | None
    flow: Literal["accelerated", "accelerated-strong", "krichene-bartlett", "mirror", "mertikopoulos-staudigl"] | None
    substeps: int | Literal["auto"] | None
    state: Mapping[str, Formula] | None
    update: Listed[str] | None
    allowance: Formula | None
    energy: Formula | None
    rate: Formula | None
    offset: Formula | None
    domain: str | None
    ledger: bool | None
    probe: bool | None


class Tables(TypedDict, total=False):
    problem: Problem | None
    noise: Noise | None
    flow: Flow | None
    sde: Sde | None
    claim: Claim | None
    prove: Prove | None
    run: Run | None
    report: Report | None
    method: Mapping[str, Method] | None
