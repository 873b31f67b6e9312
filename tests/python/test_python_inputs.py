"""Keywords, arrays and functions mean what they say, or are refused."""

import random
from pathlib import Path

import mirrorflow
import numpy as np
import pandas as pd
import pytest

RNG = np.random.default_rng(0)
A, Y = RNG.normal(size=(8, 2)), RNG.normal(size=8)
BEST = np.linalg.lstsq(A, Y, rcond=None)[0]
QUICK = {"steps": 5, "methods": ["hybrid"]}
SYNTHETIC = {"problem": {"synthetic": {"n": 9, "d": 3}}, "noise": {"sigma": 1}}
FUNCTIONS = {"objective": lambda x: ((x - 3) ** 2).sum(1), "gradient": lambda x: 2 * (x - 3), "x0": [0, 0]}

pytestmark = pytest.mark.filterwarnings("ignore::mirrorflow.MirrorflowWarning")


def optimum(*experiment, **problem):
    return mirrorflow.simulate(*experiment, problem=problem, run=QUICK).summary["problem"]["optimum"]


@pytest.mark.parametrize(
    "problem",
    [
        "synthetic = {n = 9, d = 3}",
        "data = 'gone.csv'\ndecimal = ','",
        "Q = [[1]]\nb = [2]\nobjective = 'quadratic'",
    ],
)
def test_arrays_win_over_a_files_problem(problem):
    Path("e.toml").write_text("[problem]\n" + problem)
    result = mirrorflow.verify("e.toml", problem={"data": (A, Y)}, run=QUICK)
    np.testing.assert_allclose(result.summary["problem"]["optimum"], BEST)
    np.testing.assert_allclose(optimum(result.save("o", report=False) / "experiment.toml"), BEST)


def test_keywords_win_over_a_dict():
    np.testing.assert_allclose(optimum(SYNTHETIC, data=(A, Y)), BEST)
    np.testing.assert_allclose(optimum({"problem": {"Q": [[1]]}}, data=(A, Y)), BEST)
    np.testing.assert_allclose(optimum({"problem": FUNCTIONS}, data=(A, Y)), BEST)
    np.testing.assert_allclose(optimum(SYNTHETIC, **FUNCTIONS), [3, 3])
    assert len(optimum({"problem": {"data": (A, Y)}}, synthetic={"n": 9, "d": 3})) == 3
    assert SYNTHETIC["problem"] == {"synthetic": {"n": 9, "d": 3}}
    base = SYNTHETIC | {"method": {"mine": {"step": lambda step: pytest.fail("it was displaced")}}}
    mirrorflow.simulate(base, method={"mine": {"kind": "hybrid"}}, run={"steps": 5, "methods": ["mine"]})


@pytest.mark.parametrize(
    ("title", "old", "new"),
    [
        ("noise", {"sigma": 1}, {"batch": 4}),
        ("noise", {"batch": 4}, {"sigma": 1}),
        ("run", {"steps": 9, "save_every": 2}, {"save_steps": [0, 9]}),
        ("run", {"dt": 0.1, "t1": 5}, {"steps": 9}),
    ],
)
def test_a_dict_is_overridden_as_a_file_is(title, old, new):
    lines = "".join(f"{key} = {value}\n" for key, value in old.items())
    Path("e.toml").write_text(f"[problem]\nsynthetic = {{n = 9, d = 3}}\n[{title}]\n{lines}")
    tables = {"run": {"methods": ["hybrid"], "paths": 4}}
    tables[title] = tables.get(title, {}) | new
    results = [
        mirrorflow.simulate(source, **tables)
        for source in ("e.toml", {"problem": SYNTHETIC["problem"], title: old})
    ]
    np.testing.assert_array_equal(*(result.paths["hybrid"]["x1"] for result in results))


def spoilt(values, cell, dtype=object):
    cells = np.array(values, dtype=dtype)
    cells[3] = cell
    return cells


MASKED = np.ma.array(A, mask=np.arange(16).reshape(8, 2) == 7)
DAYS = np.arange(8).astype("datetime64[D]")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((MASKED, Y), "row 4, column 2 .*masked"),
        ((list(MASKED), Y), "row 4, column 2 .*masked"),
        ((A, MASKED[:, 1]), "row 4, column 3 .*masked"),
        (MASKED, "row 4, column 2 .*masked"),
        (MASKED.astype(int), "row 4, column 2 .*masked"),
        ({"a": MASKED[:, 1], "y": Y}, "row 4, column 1 .*masked"),
        (pd.DataFrame({"a": DAYS, "y": Y}), "row 1, column 1 .*dates"),
        (pd.DataFrame({"a": spoilt(DAYS, "NaT", DAYS.dtype), "y": Y}), "row 4, column 1 .*NaT"),
        (pd.DataFrame({"a": DAYS - DAYS[0], "y": Y}), "row 1, column 1 .*durations"),
        (pd.DataFrame({"a": pd.date_range("2020", periods=8, tz="UTC"), "y": Y}), "row 1, column 1 .*dates"),
        ((pd.DataFrame({"a": Y, "b": DAYS}), Y), "row 1, column 2 .*dates"),
        ((A, DAYS), "row 1, column 3 .*dates"),
        ({"a": spoilt(Y, pd.NaT), "y": Y}, "row 4, column 1 .*missing"),
        ({"a": spoilt(Y, None), "y": Y}, "row 4, column 1 .*missing"),
        ({"a": spoilt(Y, pd.NA), "y": Y}, "row 4, column 1 .*missing"),
        ({"a": pd.array(spoilt(range(8), None), dtype="Int64"), "y": Y}, "row 4, column 1 .*missing"),
        ({"a": spoilt(Y, "oops"), "y": Y}, "row 4, column 1 .*oops"),
        ({"a": spoilt(Y, np.timedelta64(1, "ns")), "y": Y}, "row 4, column 1 .*durations"),
        ((A + 1j, Y), "row 1, column 1 .*not a real number"),
        ((np.vstack([A, A.sum(0)]), [*Y, Y.sum()]), "the sum of those above.*keep_totals"),
    ],
)
def test_what_is_no_number_is_refused_with_its_row(data, cause):
    with pytest.raises(ValueError, match=cause):
        optimum(data=data)


@pytest.mark.parametrize(
    "tables",
    [
        {"problem": {"b": MASKED[3]}},
        {"problem": {"x0": np.zeros(2, "timedelta64[ns]")}},
        {"run": {"steps": 8, "increments": MASKED}},
    ],
)
def test_other_arrays_are_checked_too(tables):
    with pytest.raises(ValueError, match="finite|real numbers"):
        mirrorflow.simulate("e.toml", **tables)


def test_unused_columns_may_hold_anything_and_labels_may_be_words():
    frame = pd.DataFrame(
        {"day": DAYS, "a": A[:, 0], "b": A[:, 1], "y": Y, "class": np.where(Y > 0, "up", "down")}
    )
    np.testing.assert_allclose(optimum(data=frame, features=["a", "b"], target="y"), BEST)
    Path("e.toml").write_text("[problem]\nobjective = 'logistic'\nridge = 1\nfeatures = [2, 3]")
    assert optimum("e.toml", data=frame) == optimum(data=(A, Y > 0), objective="logistic", ridge=1)
    frame.loc[5, "class"] = None
    with pytest.raises(ValueError, match="row 6, column 5"):
        optimum("e.toml", data=frame)


def test_a_number_that_is_also_a_label_is_ambiguous():
    frame = pd.DataFrame(np.column_stack([A, Y]))
    for keys in ({"target": 2}, {"target": 0}, {"features": [0, 1]}):
        with pytest.raises(ValueError, match="ambiguous"):
            optimum(data=frame, **keys)
    for keys in ({}, {"target": "2"}, {"target": 3, "features": ["0", "1"]}):
        np.testing.assert_allclose(optimum(data=frame, **keys), BEST)
    np.testing.assert_allclose(optimum(data=frame.set_axis([3, 2, 1], axis=1)), BEST)


FRAME, SERIES = pd.DataFrame(A, columns=["a", "b"]), pd.Series(Y, name="price")


@pytest.mark.parametrize("target", [SERIES.sort_values(), SERIES.set_axis(range(1, 9)), SERIES[1:]])
def test_indices_that_differ_are_refused(target):
    for data in [(FRAME, target), (FRAME, target.to_frame()), {"a": FRAME.a, "b": A[:, 1], "y": target}]:
        with pytest.raises(ValueError, match="different pandas indices.*loc.*to_numpy"):
            optimum(data=data)


def test_rows_are_paired_by_equal_indices_or_by_position():
    shuffled = FRAME.sort_values("a")
    for data in [
        (shuffled, SERIES.loc[shuffled.index]),
        (FRAME, SERIES.set_axis(list(range(8)))),
        (FRAME.set_axis(shuffled.index), SERIES.to_numpy()),
        (FRAME, SERIES.to_frame()),
        (A, Y[:, None]),
    ]:
        np.testing.assert_allclose(optimum(data=data), BEST)


def test_a_pair_keeps_its_names():
    np.testing.assert_allclose(optimum(data=(FRAME, SERIES), features=["b", "a"], target="price"), BEST[::-1])
    np.testing.assert_allclose(
        optimum(data=(FRAME.set_axis(["x", "y"], axis=1), Y), features=["x", "y"]), BEST
    )


def test_a_sparse_matrix_is_refused_by_name():
    class Sparse:
        def toarray(self):
            return A

    for data in (Sparse(), (Sparse(), Y)):
        with pytest.raises(ValueError, match="sparse matrix.*toarray.*LIBSVM"):
            optimum(data=data)


def test_the_keys_of_formulas_are_refused_beside_functions():
    for key, value in {"calculus": "stratonovich", "parameters": {"a": 1}, "observe": {"o": "x1"}}.items():
        with pytest.raises(ValueError, match=f"sde.{key} does not go with a drift that is a function"):
            run_drift(lambda t, x: -x, **{key: value})
    run_drift(lambda t, x: -x, calculus="ito")


def test_saved_data_reads_back():
    names = ["# a", "-b", "=c", "1", "2020", "0.5", "d, e", "f;g", "h|i", 'j"k', "l\nm", "NA", "%", "n o"]
    for seed in range(40):
        pick = random.Random(seed)
        labels = pick.sample(names, 3)
        columns = dict(zip(labels, [*A.T, Y], strict=True))
        keys = {"target": labels[2]}
        if seed % 3 == 0:
            columns[pick.choice(["", "when"])] = DAYS
            keys["features"] = labels[:2]
        result = mirrorflow.simulate(problem={"data": columns} | keys, run=QUICK)
        folder = result.save(f"o{seed}", report=False)
        again = mirrorflow.simulate(folder / "experiment.toml")
        assert again.summary["problem"] == result.summary["problem"], labels


def run_drift(drift, **keys):
    sde = {"x0": [1], "drift": drift, "diffusion": lambda t, x: np.ones_like(x)} | keys
    return mirrorflow.simulate(sde=sde, run={"t1": 1, "dt": 0.1, "paths": 21, "keep_paths": 21})


def test_a_function_sees_the_real_paths_and_no_others():
    seen = []

    def drift(t, x):
        seen.append((t, x[:, 0].copy()))
        return -x

    result = run_drift(drift, probe=False)
    # The run comes first. Those that estimate its step error have paths of their own.
    real = result.paths["euler-maruyama"]["x1"][:, 5]
    batches = [x for t, x in seen if t == pytest.approx(0.5)][:2]
    assert set(np.concatenate(batches)) == set(real)
    assert all(len(set(x)) == len(x) for x in batches)


def test_a_function_cannot_write_to_its_arguments():
    def doubled(*arguments):
        x = arguments[-1]
        x *= 2
        return x

    def step(step):
        step.y -= step.G(step.x)
        return step.x, step.y

    for run in (
        lambda: run_drift(doubled),
        lambda: run_drift(lambda t, x: -x, diffusion=doubled),
        lambda: optimum(**FUNCTIONS | {"gradient": doubled}),
        lambda: mirrorflow.simulate("e.toml", method={"mine": {"step": step}}),
    ):
        with pytest.raises(ValueError, match="read-only"):
            run()


def test_a_function_that_mixes_rows_or_keeps_state_is_refused_by_name():
    memory = {}

    def remembering(t, x):
        memory["sum"] = memory.get("sum", 0) + x[0]
        return memory["sum"] - x

    def heavy_ball(step):
        before, memory[len(step.x)] = memory.get(len(step.x), step.x), step.x
        return step.x - 0.1 * step.G(step.x) + 0.5 * (step.x - before), step.y

    def averaging(step):
        return step.x - 0.1 * step.G(step.x).mean(0), step.y

    with pytest.raises(ValueError, match="the drift of one path changed with the other rows"):
        run_drift(lambda t, x: 0.1 * x.mean(0) - x)
    with pytest.raises(ValueError, match="the diffusion of one path changed"):
        run_drift(lambda t, x: -x, diffusion=lambda t, x: x / np.linalg.norm(x))
    with pytest.raises(ValueError, match="the drift .*keeps state"):
        run_drift(remembering)
    for step, cause in [(heavy_ball, "keeps state"), (averaging, "other rows")]:
        with pytest.raises(ValueError, match=f"the step of mine .*{cause}"):
            mirrorflow.simulate("e.toml", method={"mine": {"step": step}}, threads=1)


def test_the_probe_changes_no_result_and_passes_single_precision():
    def hybrid(step):
        p = (1 - step.theta) * step.x + step.theta * step.mirror(step.y)
        return p, step.y - step.a / step.S * step.G(p)

    methods = {"probed": {"step": hybrid}, "plain": {"step": hybrid, "probe": False}}
    result = mirrorflow.verify("e.toml", method=methods, run={"methods": list(methods), "paths": 21})
    assert result.verdict == "holds"
    np.testing.assert_array_equal(result.stats["probed"]["gap"], result.stats["plain"]["gap"])
    run_drift(
        lambda t, x: -np.tanh(x.astype(np.float32) @ np.ones((1, 50), np.float32)).mean(1, keepdims=True)
    )


@pytest.mark.parametrize("factors", [[1, 0], [0.5, 0.5], [1, -1], [1, 1.1]])
def test_a_gradient_that_is_not_its_objectives_is_refused(factors):
    with pytest.raises(ValueError, match="not that of the objective"):
        optimum(**FUNCTIONS | {"gradient": lambda x: 2 * (x - 3) * factors})


@pytest.mark.parametrize("seed", range(20))
def test_a_right_gradient_passes_in_any_units_and_precision(seed):
    rng = np.random.default_rng(seed)
    length, height = 10 ** rng.uniform(-4, 4, 2)
    best, offset = length * rng.normal(size=3), height * rng.choice([0, 1e3])
    shape, slope = [
        (lambda u: np.exp(u) - 1 - u, lambda u: np.exp(u) - 1),
        (lambda u: u**2 + np.maximum(u, 0) ** 2, lambda u: 2 * u + 2 * np.maximum(u, 0)),
        (lambda u: np.sqrt(1 + u.astype(np.float32) ** 2), lambda u: u / np.sqrt(1 + u**2)),
    ][seed % 3]
    problem = {
        "objective": lambda x: offset + height * shape((x - best) / length).sum(1),
        "gradient": lambda x: height / length * slope((x - best) / length),
        "x0": length * rng.normal(size=3),
        "optimum": best,
        "L": 20 * height / length**2,
    }
    result = mirrorflow.simulate(problem=problem, run={"steps": 300, "methods": ["three-sequence"]})
    gap = result.stats["three-sequence"]["gap"].mean
    assert gap[-1] < gap[0]


def test_a_pair_may_be_a_list_and_may_not_have_its_target_twice():
    np.testing.assert_allclose(optimum(data=[A, Y]), BEST)
    frame = pd.DataFrame(A, columns=["a", "b"]).assign(y=Y)
    with pytest.raises(ValueError, match='also the column "y"'):
        optimum(data=(frame, frame.y))
