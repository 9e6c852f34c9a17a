import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_jax import UserError, make_config
from cxr_jax.data.examples import PARTS, Example
from cxr_jax.data.splits import equal_pairs, make_split


def split(examples, seed=0, **settings):
    return make_split(
        examples,
        equal_pairs(e.patient for e in examples),
        make_config({"split": settings}).split,
        seed,
    )


def singles(**counts):
    return [Example(f"{label}{n}", label) for label, count in counts.items() for n in range(count)]


@given(
    st.lists(st.lists(st.integers(1, 9), min_size=3, max_size=25), min_size=2, max_size=4),
    st.integers(0, 99),
)
def test_patients_never_straddle_and_every_class_reaches_every_part(sizes, seed):
    examples = [
        Example("", str(c), f"{c}-{p}")
        for c, patients in enumerate(sizes)
        for p, n in enumerate(patients)
        for _ in range(n)
    ]
    parts = split(examples, seed).parts
    assert len({(e.patient, part) for e, part in zip(examples, parts, strict=True)}) == sum(
        map(len, sizes)
    )
    assert len({(e.label, part) for e, part in zip(examples, parts, strict=True)}) == 3 * len(sizes)


def test_the_papers_proportions_hold_in_each_class():
    examples = singles(a=125, b=500)
    first, second = (split(examples, index=index).parts for index in (0, 1))
    assert [(first[125:] == part).sum() for part in PARTS] == [280, 70, 150]
    assert (first[:125] == "test").sum() in (37, 38)
    assert (first != second).any()
    np.testing.assert_array_equal(first, split(examples).parts)


def test_folds_cover_every_image_once():
    examples = singles(a=31, b=44)
    assert (
        sum(split(examples, scheme="kfold", index=k).parts == "test" for k in range(5)) == 1
    ).all()
    folds = np.array(
        [split(examples, scheme="holdout_kfold", test=0.2, index=k).parts for k in range(5)]
    )
    held_out = folds[0] == "test"
    assert ((folds == "test") == held_out).all()
    assert ((folds == "validation").sum(0) == ~held_out).all()


def test_a_given_test_part_stands_and_its_patients_leave_training():
    examples = [Example("", label, f"{label}{n}", "train") for label in "ab" for n in range(6)]
    examples += [Example("", "a", "a0", "test"), Example("", "b", "new", "test")]
    result = split(examples)
    assert result.rows("test").tolist() == [12, 13]
    assert result.rows("").tolist() == [0]
    assert len(result.rows("validation")) == 2


@pytest.mark.parametrize(
    ("examples", "message"),
    [(singles(a=20, rare=2), "'rare' is too small"), (singles(a=9), "two classes")],
)
def test_impossible_splits_are_errors(examples, message):
    with pytest.raises(UserError, match=message):
        split(examples)
