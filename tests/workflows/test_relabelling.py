import numpy as np
import pytest

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import Example
from cxr_jax.errors import UserError
from cxr_jax.tasks import task_for
from cxr_jax.workflows.relabelling import relabelled

LABELS = ["Pleural Effusion|Tube", "lung mass?", "No Finding", "Tube|lung mass"]
THEIRS = Dataset(
    "theirs",
    "",
    [Example(str(row), label) for row, label in enumerate(LABELS)],
    [None] * 4,
    np.zeros((4, 1, 1)),
    None,
    findings=("Pleural Effusion", "Tube", "lung mass"),
)


def test_findings_match_by_name_and_one_that_the_set_never_names_is_unknown():
    task = task_for([], ["Effusion", "Hernia", "Lung_Mass"])
    data = relabelled(THEIRS, task, {"pleural_effusion": "effusion"})
    assert task.targets(data.labels).tolist() == [[1, -1, 0], [0, -1, -1], [0, -1, 0], [0, -1, 1]]
    with pytest.raises(UserError, match="none of the model's findings"):
        relabelled(THEIRS, task_for([], ["Hernia"]), {})


def test_a_model_of_one_finding_picks_it_again():
    task = task_for(["0", "1"])
    data = relabelled(THEIRS, task, {}, "Lung_Mass")
    assert (data.labels, [item.path for item in data.left_out]) == (["0", "0", "1"], ["1"])
    with pytest.raises(UserError, match="label=FINDING"):
        relabelled(THEIRS, task_for(["Normal", "TB"]), {})
