"""Pictures that seem to be no frontal chest film, which a model that finds lungs does not score."""

import collections
import logging
from collections.abc import Sequence

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import LeftOut
from cxr_jax.errors import UserError, bullet_list

log = logging.getLogger(__name__)

REFUSED = "not a frontal chest film"
_LISTED = 20


def find_problems(data: Dataset, remedy: str) -> list[str]:
    """Each image's problem, or "" if it has none. A set that is mostly refused is an error."""
    if not data.store.preprocessing.finds_lungs:
        return [""] * len(data)
    problems = [view.problem for view in data.placed_views()]
    causes = collections.Counter(filter(None, problems))
    if 2 * causes.total() > len(data):
        counts = bullet_list(f"{count}: {cause}" for cause, count in causes.most_common())
        raise UserError(
            f"{causes.total()} of {len(data)} images seem to be no frontal chest films:{counts}\n"
            f"Mend them, or {remedy}."
        )
    if causes:
        pairs = zip(data.examples, problems, strict=True)
        named = [f"{example.path}: {problem}" for example, problem in pairs if problem]
        log.warning(
            "Leaving out %d of %d images, which left_out.csv lists:%s",
            len(named),
            len(data),
            bullet_list(named[:_LISTED]),
        )
    return problems


def without_refused(data: Dataset, problems: Sequence[str], parts: Sequence[str]) -> Dataset:
    """The set less its refused images. Each is noted with the part that it would have been in."""
    refused = [
        LeftOut(example.path, REFUSED, problem, example.label, example.patient, part)
        for example, problem, part in zip(data.examples, problems, parts, strict=True)
        if problem
    ]
    kept = data.select(np.flatnonzero([not problem for problem in problems]).tolist())
    return kept.also_leaving_out(refused)


def refused_labels(left_out: Sequence[LeftOut], part: str | None = None) -> list[str]:
    """The label of each refused image, in one part or in all."""
    return [item.label for item in left_out if item.reason == REFUSED and part in (None, item.part)]
