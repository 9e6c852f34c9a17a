"""What training and evaluation return: the metrics, tables of them, and a view for notebooks."""

import dataclasses
import functools
import html
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxr_jax.evaluation.scoring import headline_of
from cxr_jax.files import Json
from cxr_jax.library.inputs import Input
from cxr_jax.reports.summary import describe_scored, opening_lines

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class Scored:
    """The rows of a predictions.csv, and the input whose `source` they were read from."""

    rows: Sequence[Mapping[str, Any]]
    given: Input | None = None
    source: str = ""

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        from cxr_jax.inference.tables import like_labels

        if not self.rows:
            return pd.DataFrame()
        header = list(self.rows[0])
        risks = header[header.index("prediction") + 1 : header.index("label")]
        ours = pd.DataFrame(self.rows).astype(dict.fromkeys(risks, float))
        if not (self.given and self.given.manifest):
            return ours
        manifest = self.given.manifest
        place_of = {path: place for place, path in enumerate(ours["path"])}
        paths = manifest.paths(self.source)
        rows = [row for row, path in enumerate(paths) if path in place_of]
        ours = ours.iloc[[place_of[paths[row]] for row in rows]]
        theirs = manifest.table.frame.iloc[rows]

        label = self.given.keys.get("data.columns.label", "label")
        texts = ["prediction"] if "label" in theirs else ["label", "prediction"]
        added: dict[str, Any] = {
            name: like_labels(list(ours[name]), theirs, label) for name in texts
        }
        added |= {name: ours[name].array for name in risks}
        if "fold" in ours:
            added["held_out_fold" if "fold" in theirs else "fold"] = ours["fold"].array
        return theirs.assign(**added)


class _Shown:
    """The part that all results share."""

    metrics: Json
    _scored: Scored

    @functools.cached_property
    def predictions(self) -> "pd.DataFrame":
        """A row for each image that was scored. A DataFrame's rows keep their index and columns."""
        return self._scored.frame()

    @property
    def headline(self) -> "pd.DataFrame":
        """The main figures, each with its 95% interval."""
        import pandas as pd

        figures = headline_of(self.metrics) if self.metrics else []
        rows = [(figure.value, *(figure.interval or (None, None))) for figure in figures]
        titles = [figure.title for figure in figures]
        return pd.DataFrame(rows, titles, ["value", "low", "high"], float)

    def _text(self) -> str:
        if not self.metrics:
            return "No results: the run has no test part, or this is not the first host."
        return "\n".join(opening_lines(self.metrics))

    def _repr_html_(self) -> str:
        if not self.metrics:
            return f"<p>{self._text()}</p>"
        alarms = "".join(
            f"<p><strong>Alarm: {html.escape(alarm['title'])}</strong><br>"
            f"{html.escape(alarm['evidence'])} {html.escape(alarm['advice'])}</p>"
            for alarm in self.metrics.get("alarms", [])
        )
        titles = {"value": "Value", "low": "95% from", "high": "to"}
        table = self.headline.rename(columns=titles).to_html(float_format="%.3f", na_rep="–")
        summary = f'<pre style="white-space: pre-wrap">{html.escape(self._text())}</pre>'
        scored = f"<p>On {html.escape(describe_scored(self.metrics))}:</p>"
        return f"{alarms}{scored}{table}<details><summary>Summary</summary>{summary}</details>"


@dataclasses.dataclass(frozen=True, repr=False)
class Result(_Shown):
    """What `train` and `crossvalidate` return."""

    workdir: Path
    # The content of metrics.json. It is empty with no test part, and on all hosts but the first.
    metrics: Json
    _scored: Scored = dataclasses.field(compare=False)

    def __repr__(self) -> str:
        return f"{self._text()}\nResults: {self.workdir}"


class Evaluation(_Shown, dict[str, Any]):
    """What `evaluate` returns: the content of metrics.json, with the attributes of a result."""

    def __init__(self, metrics: Json, scored: Scored) -> None:
        super().__init__(metrics)
        self.metrics = metrics
        self._scored = scored

    def __repr__(self) -> str:
        return self._text()
