import collections

import numpy as np
import pytest

import cxr_jax
from cxr_jax.config import make_settings
from cxr_jax.models.suiting import suited_to_labels
from cxr_jax.tasks.single_label import SingleLabel
from cxr_jax.training.copies import with_copies
from cxr_jax.training.stages import recipe_for
from cxr_jax.workflows.starting import begin, recipe_of


def test_only_what_is_learnt_from_is_copied_and_no_copy_is_scored(manifest):
    overrides = {
        "data": {"source": manifest, "image_size": 28, "relabel": "diffuse="},
        "augment": {"copies": 2, "opacities": "always"},
    }
    settings = suited_to_labels(make_settings(cxr_jax.load_config("best", overrides)))
    data, split, record = begin(settings)
    recipe = recipe_of(settings, record.model)
    enlarged, enlarged_split, _ = with_copies(data, split, recipe)
    for part in ("validation", "test"):
        np.testing.assert_array_equal(enlarged_split.rows(part), split.rows(part))

    for stage in recipe.stages:
        expected = collections.Counter()
        for row in split.rows(*stage.parts):
            example = data.examples[row]
            expected[example.path, example.label] += 3
            if example.label == "clear":
                expected[example.path, "focal"] += 1
        learnt = enlarged.select(enlarged_split.rows(*stage.parts).tolist())
        assert collections.Counter((e.path, e.label) for e in learnt.examples) == expected
        assert len({view.tobytes() for view in learnt.views()}) == len(learnt)


@pytest.mark.parametrize(
    ("classes", "painting"),
    [
        (["Normal", "TB"], ("Normal", "TB")),
        (["COVID-19", "non-COVID"], ("non-COVID", "COVID-19")),
        (["Normal", "Pneumothorax"], None),
        (["0", "1"], None),
        (["Covid", "Normal", "Pneumonia"], None),
    ],
)
def test_opacities_stand_only_for_a_disease_that_is_known_to_be_one(classes, painting):
    settings = make_settings(cxr_jax.load_config("best"), {"data.focus": "lungs"})
    assert recipe_for(settings, SingleLabel(tuple(classes)), frozen=True).painting == painting
