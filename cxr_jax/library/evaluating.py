"""Applying a trained model to any labelled data."""

from collections.abc import Mapping, Sequence
from typing import Any

from cxr_jax.files import Json, PathLike
from cxr_jax.library.inputs import Keys, input_of, merged_keys, optional_input
from cxr_jax.library.results import Evaluation, Scored
from cxr_jax.workflows import calibrate as calibrating
from cxr_jax.workflows import compare as comparing
from cxr_jax.workflows.evaluate import assess


def evaluate(
    path: PathLike,
    data: Any = None,
    out: PathLike | None = None,
    *,
    label_map: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    masks: PathLike | None = None,
    keys: Keys | None = None,
    anyway: bool = False,
    threshold: float | None = None,
    name: str = "",
) -> Evaluation:
    """Scores a run or an export on `data`, or else on the run's own test part.

    `masks` is a manifest whose lung_mask and lesion_mask columns apply to the images that it lists.
    `keys` say how the data is read, or are "report.prevalence" and "report.age_bands".
    With `anyway`, pictures that seem to be no frontal chest films are scored too.
    `threshold` replaces the stored decision with that risk.
    The model's card will list an evaluation on other data, under `name`.
    """
    given = optional_input(data, merged_keys(columns, keys), skip_bad=skip_bad)
    with given.source() as source:
        report = assess(
            path,
            source or None,
            out,
            label_map=_as_text(label_map),
            skip_bad=given.skip_bad,
            masks=masks,
            keys=given.keys,
            anyway=anyway,
            threshold=threshold,
            name=name,
        )
    header, rows = report.predictions.table()
    named_rows = [dict(zip(header, row, strict=True)) for row in rows]
    return Evaluation(report.metrics, Scored(named_rows, given, source))


def calibrate(
    path: PathLike,
    data: Any,
    out: PathLike,
    *,
    images: int | None = None,
    seed: int = 0,
    label_map: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    keys: Keys | None = None,
    anyway: bool = False,
) -> calibrating.Calibrated:
    """Writes an export to `out` whose risks and thresholds suit `data`, from a new site.

    With `images`, only about that many are used: whole patients, drawn at random under `seed`.
    `keys` say how the data is read, or are "report.decision" and its aims.
    """
    given = input_of(data, merged_keys(columns, keys), skip_bad=skip_bad)
    with given.source() as source:
        return calibrating.calibrate(
            path,
            source,
            out,
            images=images,
            seed=seed,
            label_map=_as_text(label_map),
            skip_bad=given.skip_bad,
            keys=given.keys,
            anyway=anyway,
        )


def compare_runs(
    first: PathLike,
    others: Sequence[PathLike],
    data: Any = None,
    out: PathLike | None = None,
    *,
    positive: str = "",
    label_map: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    keys: Keys | None = None,
    anyway: bool = False,
) -> list[Json]:
    """Each of `others` against `first`, with paired differences, intervals and p-values.

    Each is a run, an export, a cross-validation or a CSV file of predictions. They are compared on
    the images of `data` that no model has seen, or else on their own test images.
    """
    given = optional_input(data, merged_keys(columns, keys), skip_bad=skip_bad)
    with given.source() as source:
        return comparing.compare_runs(
            first,
            others,
            source or None,
            out,
            positive=str(positive),
            label_map=_as_text(label_map),
            keys=given.keys,
            skip_bad=given.skip_bad,
            anyway=anyway,
        )


def _as_text(label_map: Mapping[Any, Any] | None) -> dict[str, str]:
    """A DataFrame's labels may be numbers, and None stands for "leave out"."""
    pairs = (label_map or {}).items()
    return {str(theirs): "" if ours is None else str(ours) for theirs, ours in pairs}
