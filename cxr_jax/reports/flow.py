"""The flow diagram that STARD asks for: from the source to the calls, with all that was left out."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrow, Rectangle

from cxr_jax.data.dataset import DataSummary
from cxr_jax.data.refusals import REFUSED
from cxr_jax.data.splits import IN_A_LATER_PART, SplitSummary
from cxr_jax.evaluation.numbers import counted
from cxr_jax.files import Json
from cxr_jax.reports.diseases import drawn_titles
from cxr_jax.reports.sheets import sheet
from cxr_jax.reports.summary import knows_every_patient

type Box = list[str]  # its lines, of which the first is its title

_SCORED = {"test": "Tested", "other data": "Scored", "cross-validation": "Each scored once"}
_CLASSES_LISTED = 6
# In inches.
_BOX_WIDTH, _GAP, _LINE, _PADDING = 3.1, 0.3, 0.165, 0.08
_CHARACTERS_IN_A_LINE = 46


class Step(NamedTuple):
    box: Box
    aside: Box  # what leaves the flow after this box, if anything


class Flow(NamedTuple):
    steps: list[Step]
    ends: list[Box]  # the two calls, where there are two classes

    def describe(self) -> str:
        boxes = [box for step in self.steps for box in step if box] + self.ends
        return ". ".join("; ".join(box) for box in boxes) + "."


def _left_out(reasons: Mapping[str, int]) -> Box:
    lines = [f"{count:,}: {reason}" for reason, count in reasons.items() if count]
    return [f"Left out: {sum(reasons.values()):,}", *lines]


def _scored(metrics: Json) -> Box:
    box = [f"{_SCORED[metrics['scored_on']]}: {counted(metrics['n'], 'image')}"]
    if knows_every_patient(metrics):
        box.append(f"of {counted(metrics['patients'], 'patient')}")
    classes = metrics["per_class"]
    if len(classes) <= _CLASSES_LISTED:
        drawn = drawn_titles(metrics)
        box += [f"{classes[name]['n']:,} labelled {drawn[name]}" for name in drawn]
    return box


def _calls(metrics: Json) -> list[Box]:
    point = metrics.get("operating_point")
    if not point:
        return []
    drawn = drawn_titles(metrics)
    disease = drawn.pop(point["positive"])
    (other,) = drawn.values()
    tp, fp, fn, tn = (point["counts"][name] for name in ("tp", "fp", "fn", "tn"))
    return [
        [
            f"Called {disease}: {tp + fp:,}",
            f"{tp:,} {disease} (true positives)",
            f"{fp:,} {other} (false positives)",
        ],
        [
            f"Called {other}: {fn + tn:,}",
            f"{fn:,} {disease} (false negatives)",
            f"{tn:,} {other} (true negatives)",
        ],
    ]


def _set_aside(split: SplitSummary, metrics: Json) -> Box:
    """The included images that were not scored."""
    if metrics["scored_on"] == "test":
        return [
            f"Used to build the model: {split.train + split.validation:,}",
            f"{split.train:,} for training",
            f"{split.validation:,} for validation",
        ]
    return [f"The source's own test part: {split.test:,}", "in no fold"] if split.test else []


def flow_of(metrics: Json) -> Flow:
    data = DataSummary(**metrics["data"])
    reasons = dict(data.left_out)
    source = [f"Listed in the source: {data.images + sum(reasons.values()):,}"]
    scored = Step(_scored(metrics), [])
    if "split" not in metrics:
        return Flow([Step(source, _left_out(reasons)), scored], _calls(metrics))

    # A run sums up its data before the split, which is when it refuses images.
    split = SplitSummary(**metrics["split"])
    included = split.train + split.validation + split.test
    reasons[IN_A_LATER_PART] = split.left_out
    reasons[REFUSED] = data.images - split.left_out - included
    if "folds" in metrics:
        how = f"in {len(metrics['folds'])} folds"
    else:
        how = "split as given" if split.ready_made else f"split by {split.by}"
    steps = [
        Step(source, _left_out(reasons)),
        Step([f"Included: {counted(included, 'image')}", how], _set_aside(split, metrics)),
        scored,
    ]
    return Flow(steps, _calls(metrics))


def _lines(box: Box) -> list[str]:
    return [piece for line in box for piece in textwrap.wrap(line, _CHARACTERS_IN_A_LINE)]


def _height(box: Box) -> float:
    return len(_lines(box)) * _LINE + 2 * _PADDING if box else 0


def _draw_box(page: Figure, box: Box, left: float, top: float) -> None:
    inches = page.dpi_scale_trans
    corner = (left, top - _height(box))
    page.add_artist(
        Rectangle(corner, _BOX_WIDTH, _height(box), fill=False, lw=0.8, transform=inches)
    )
    for index, line in enumerate(_lines(box)):
        baseline = top - _PADDING - (index + 0.75) * _LINE
        weight = "normal" if index else "bold"
        page.text(left + _PADDING, baseline, line, size=8, weight=weight, transform=inches)


def _draw_arrow(page: Figure, x: float, y: float, right: float, down: float) -> None:
    shape: Json = {
        "width": 0.008,
        "head_width": 0.07,
        "head_length": 0.08,
        "length_includes_head": True,
    }
    page.add_artist(
        FancyArrow(x, y, right, -down, color="black", lw=0, transform=page.dpi_scale_trans, **shape)
    )


def draw_flow(path: Path, flow: Flow) -> None:
    """The steps run down the left, and what leaves them goes to the right."""
    heights = [_height(step.box) + max(_height(step.aside), _GAP) for step in flow.steps]
    height = sum(heights) + max(map(_height, flow.ends), default=-_GAP) + 2 * _PADDING
    left, right = _PADDING, _PADDING + _BOX_WIDTH + _GAP
    middle = left + _BOX_WIDTH / 2
    with sheet(path, (right + _BOX_WIDTH + _PADDING, height)) as page:
        top = height - _PADDING
        for step, own_height in zip(flow.steps, heights, strict=True):
            _draw_box(page, step.box, left, top)
            below = top - _height(step.box)
            if step.aside:
                _draw_box(page, step.aside, right, below)
                _draw_arrow(page, middle, below - _height(step.aside) / 2, right - middle, 0)
            top -= own_height
            if step is not flow.steps[-1] or flow.ends:
                _draw_arrow(page, middle, below, 0, below - top)
        if flow.ends:
            _draw_box(page, flow.ends[0], left, top)
            _draw_box(page, flow.ends[1], right, top)
            fork, across = top + 0.6 * _GAP, middle + right - left
            line = Line2D([middle, across], [fork, fork], color="black", lw=0.6)
            page.add_artist(line).set_transform(page.dpi_scale_trans)
            _draw_arrow(page, across, fork, 0, fork - top)
