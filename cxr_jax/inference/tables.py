"""Predictions as further columns of the user's own table."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cxr_jax.data.examples import label_key
from cxr_jax.data.frames import ImageTable, columns_of, find_role, image_table, is_path
from cxr_jax.errors import BadImage, NotARadiograph, NotFrontal, UserError, bullet_list
from cxr_jax.settings import SourceOptions

if TYPE_CHECKING:
    from cxr_jax.inference.predictor import Predictor

log = logging.getLogger(__name__)

_LISTED = 20


def like_labels(predicted: Sequence[str | None], frame: pd.DataFrame, label: str) -> list[object]:
    """Predictions in the type of the frame's labels, so that the two columns can be compared."""
    try:
        labels = columns_of(frame).get(find_role(frame, "label", label))
    except UserError:  # a table that is only scored needs no labels
        return list(predicted)
    if labels is None or not pd.api.types.is_numeric_dtype(labels):
        return list(predicted)
    keys = [name and label_key(name) for name in predicted]
    names = set(filter(None, keys))
    if names <= {"true", "false"}:
        return [key and key == "true" for key in keys]
    if all(name.removeprefix("-").isdecimal() for name in names):
        return [key and int(key) for key in keys]
    return list(predicted)


def _listed(table: ImageTable, errors: dict[int, BadImage]) -> str:
    lines = [f"In {table.where(row)}: {error}" for row, error in list(errors.items())[:_LISTED]]
    return bullet_list(lines + ["and more"] * (len(errors) > _LISTED))


def _check_files_exist(table: ImageTable) -> None:
    """A wrong folder is noticed before the work, and not after it."""
    missing = {
        row: BadImage(f"{image}: no such file")
        for row, image in enumerate(table.images)
        if is_path(image) and not Path(str(image)).exists()
    }
    _check_readable(table, missing)


def _check_readable(table: ImageTable, errors: dict[int, BadImage]) -> None:
    bad = {row: e for row, e in errors.items() if not isinstance(e, NotFrontal | NotARadiograph)}
    if bad:
        raise BadImage(
            f"{len(bad)} of {len(table.images)} images cannot be used:{_listed(table, bad)}\n"
            "Mend or remove them, or leave their predictions empty with skip_bad=True."
        )


def scored(
    predictor: "Predictor", data: Any, options: SourceOptions, *, skip_bad: bool
) -> pd.DataFrame:
    """The data's table with `prediction` and `p_<class>`. A row that has none has a `problem`."""
    task = predictor.spec.task
    table = image_table(data, options)
    if not skip_bad:
        _check_files_exist(table)
    count = len(table.images)
    errors: dict[int, BadImage] = {}
    risks = np.full((count, len(task.classes)), np.nan)
    predicted: list[str | None] = [None] * count
    for row, own in predictor.predict_rows(table.images, errors.__setitem__):
        risks[row], predicted[row] = own, task.label_of(predictor.decide(own))

    if not skip_bad:
        _check_readable(table, errors)
        if errors and len(errors) == count:
            raise BadImage(f"No image could be scored:{_listed(table, errors)}")
    columns: dict[str, object] = {
        "prediction": like_labels(predicted, table.frame, options.columns.label)
    }
    columns |= {f"p_{name}": own for name, own in zip(task.classes, risks.T, strict=True)}
    if errors:
        log.warning("%d images have no prediction:%s", len(errors), _listed(table, errors))
        name = "prediction_problem" if "problem" in table.frame else "problem"
        columns[name] = [str(errors[row]) if row in errors else None for row in range(count)]
    return table.frame.assign(**columns)
