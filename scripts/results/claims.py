"""The papers' claims, each as the lead of one run over others on the same test images."""

import numpy as np

from cxr_jax.files import Json
from cxr_jax.metrics.paired import share_difference
from cxr_jax.papers.formats import Table
from cxr_jax.papers.tables import NONE
from scripts.results.records import stored
from scripts.results.rows import POOLING, RIVALS_1, RIVALS_2, ROWS

# The row that a paper says is better, and those that it is said to beat.
_CLAIMS = {
    "attn_vgg16_d1_short": ("conv_only_vgg16_d1_short", *RIVALS_1),
    "renet2": (*POOLING, *RIVALS_2),
    "renet1": tuple(RIVALS_2),
}
_SHARED = ("steps", "data_fingerprint", "patients")  # by two runs that can be compared


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(), int)


def lead(claimed: Json, rival: Json) -> list[str] | None:
    """The lead in points, its interval and the verdict, if the runs had equal steps and images."""
    if any(key not in claimed or claimed[key] != rival.get(key) for key in _SHARED):
        return None
    hits = _numbers(rival["hits"]), _numbers(claimed["hits"])
    gain, low, high = share_difference(*hits, _numbers(claimed["patients"])).estimate
    verdict = "ahead" if low > 0 else "behind" if high < 0 else "undecided"
    return [f"{100 * gain:+.1f}", f"{100 * low:+.1f} to {100 * high:+.1f}", verdict]


def _first_split(name: str) -> Json:
    return stored(name)["splits"].get("0", {})


def claims_table() -> Table:
    rows = []
    for name, rivals in _CLAIMS.items():
        for rival in rivals:
            if cells := lead(_first_split(name), _first_split(rival)):
                ours, theirs = ROWS[name], ROWS[rival]
                published = NONE
                if ours.published and theirs.published:
                    published = f"{ours.published - theirs.published:+.1f}"
                rows.append([ours.title, theirs.title, published, *cells])
    return Table(["Model", "Against", "Published lead", "Lead", "95% interval", "Verdict"], rows)
