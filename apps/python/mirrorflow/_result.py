"""What a command returns."""

from __future__ import annotations

import json
import os
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array

if TYPE_CHECKING:
    import pandas

    from ._engine import Outcome


class MirrorflowWarning(UserWarning):
    """Something that bears on whether results can be trusted, such as failed paths."""


class Statistics(NamedTuple):
    """One quantity of one method, with an entry for each saved time. NaN where no path has a value."""

    mean: Array
    stderr: Array
    std: Array
    paths: Array
    q05: Array
    q50: Array
    q95: Array


class Result:
    """The numbers of a run. `print` shows its table, and a notebook its report."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        saves = outcome.saves()
        self.steps: NDArray[np.int64] = saves[:, 0].astype(np.int64)
        self.t: Array = saves[:, 1]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        summary: dict[str, Any] = json.loads(self._outcome.summary())
        return summary

    @property
    def methods(self) -> list[str]:
        """The names of the methods, in order."""
        return list(self.summary["methods"])

    @property
    def verdict(self) -> str | None:
        """The worst of the methods' verdicts, from `verify` or `prove`; None if there is none."""
        found = {method.get("verdict") for method in self.summary["methods"].values()}
        worst_first = ("violated", "refuted", "inconclusive", "undecided", "holds", "certified")
        return next((verdict for verdict in worst_first if verdict in found), None)

    @property
    def proofs(self) -> dict[str, dict[str, Any]]:
        """From `prove`, by method, as in `result.proofs["hybrid"]["worst_case"]`."""
        return {name: own["proof"] for name, own in self.summary["methods"].items() if "proof" in own}

    @property
    def experiment(self) -> str:
        """The experiment file with every default resolved."""
        return self._outcome.experiment()

    @cached_property
    def stats(self) -> dict[str, dict[str, Statistics]]:
        """By method and quantity, as in `result.stats["hybrid"]["gap"].mean`."""
        return {
            method: {name: Statistics(*rows.T) for name, rows in self._outcome.statistics(method).items()}
            for method in self.methods
        }

    @cached_property
    def paths(self) -> dict[str, dict[str, Array]]:
        """By method and column of paths.csv; each array has a row for each kept path."""
        return {method: self._outcome.paths(method) for method in self.methods}

    def stats_frame(self) -> pandas.DataFrame:
        """stats.csv as a data frame. Needs pandas."""
        import pandas

        parts = [
            pandas.DataFrame(
                {"method": method, "step": self.steps, "t": self.t, "quantity": name, **row._asdict()}
            )
            for method, quantities in self.stats.items()
            for name, row in quantities.items()
        ]
        return pandas.concat(parts, ignore_index=True).rename(columns={"paths": "count"})

    def paths_frame(self) -> pandas.DataFrame:
        """paths.csv as a data frame. Needs pandas."""
        import pandas

        parts = []
        for method, columns in self.paths.items():
            kept = len(next(iter(columns.values())))
            keys = {
                "method": method,
                "path": np.repeat(np.arange(kept), len(self.t)),
                "step": np.tile(self.steps, kept),
                "t": np.tile(self.t, kept),
            }
            parts.append(pandas.DataFrame(keys | {name: values.ravel() for name, values in columns.items()}))
        return pandas.concat(parts, ignore_index=True)

    def save(self, folder: str | os.PathLike[str], *, force: bool = False, report: bool = True) -> Path:
        """Writes the command line's files. A folder that is not empty needs `force`."""
        trouble = self._outcome.save(folder, force, report)
        if trouble:
            warnings.warn(trouble, MirrorflowWarning, stacklevel=2)
        return Path(folder)

    def report(self) -> str:
        """The report as one HTML page."""
        import tempfile

        with tempfile.TemporaryDirectory() as scratch:
            return self._outcome.html(scratch)

    def _repr_html_(self) -> str:
        import html

        # In a frame, the page's style stays out of the notebook's.
        page = html.escape(self.report())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:900px;border:0"></iframe>'

    def __repr__(self) -> str:
        return self._outcome.table()
