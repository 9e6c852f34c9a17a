import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_jax import UserError
from cxr_jax.data.examples import PARTS, Example
from cxr_jax.data.groups import same_person_pairs
from cxr_jax.data.splits import draw_parts
from cxr_jax.settings import SplitSettings


def split(examples, seed=0, copies=(), **settings):
    given, labels = [e.part for e in examples], np.array([e.label for e in examples])
    together = same_person_pairs(examples) + list(copies)
    return draw_parts(given, labels, together, SplitSettings(**settings), seed)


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
    parts = split(examples, seed)
    assert len({(e.patient, part) for e, part in zip(examples, parts, strict=True)}) == sum(
        map(len, sizes)
    )
    assert len({(e.label, part) for e, part in zip(examples, parts, strict=True)}) == 3 * len(sizes)


def test_the_papers_proportions_hold_in_each_class():
    examples = singles(a=125, b=500)
    first, second = (split(examples, index=index) for index in (0, 1))
    assert [(first[125:] == part).sum() for part in PARTS] == [280, 70, 150]
    assert (first[:125] == "test").sum() in (37, 38)
    assert (first != second).any()
    np.testing.assert_array_equal(first, split(examples))


def test_folds_cover_every_image_once():
    examples = singles(a=31, b=44)
    assert (sum(split(examples, scheme="kfold", index=k) == "test" for k in range(5)) == 1).all()
    folds = np.array([split(examples, scheme="holdout_kfold", test=0.2, index=k) for k in range(5)])
    held_out = folds[0] == "test"
    assert ((folds == "test") == held_out).all()
    assert ((folds == "validation").sum(0) == ~held_out).all()


def test_a_given_test_part_stands_and_its_patients_leave_training():
    examples = [Example("", label, f"{label}{n}", "train") for label in "ab" for n in range(6)]
    examples += [Example("", "a", "a0", "test"), Example("", "b", "new", "test")]
    result = split(examples)
    assert np.flatnonzero(result == "test").tolist() == [12, 13]
    assert np.flatnonzero(result == "").tolist() == [0]
    assert (result == "validation").sum() == 2


@pytest.mark.parametrize(
    ("examples", "message"),
    [(singles(a=20, rare=2), "'rare' is too small"), (singles(a=9), "two classes")],
)
def test_impossible_splits_are_errors(examples, message):
    with pytest.raises(UserError, match=message):
        split(examples)


@given(st.data(), st.sampled_from(["repeated", "holdout_kfold"]), st.booleans())
def test_no_patient_study_or_chain_of_copies_is_in_two_parts(data, scheme, has_own_test):
    ids = st.sampled_from(["", "", *"123456"])
    parts = st.sampled_from(["train", "test"] if has_own_test else [""])
    linked = st.builds(
        Example,
        st.just(""),
        st.sampled_from("ab"),
        ids,
        parts,
        site=st.sampled_from("xy"),
        study=ids,
    )
    examples = data.draw(st.lists(linked, min_size=2, max_size=30))
    row = st.integers(0, len(examples) - 1)
    copies = data.draw(st.lists(st.tuples(row, row), max_size=10))
    examples += singles(a=20, b=20)
    parts = split(examples, copies=copies, scheme=scheme)

    for one, other in itertools.combinations(range(len(examples)), 2):
        a, b = examples[one], examples[other]
        same_patient = a.patient and (a.site, a.patient) == (b.site, b.patient)
        same_study = a.study and a.study == b.study
        if same_patient or same_study or {(one, other), (other, one)} & set(copies):
            assert len({parts[one], parts[other]} - {""}) <= 1
    assert all(part == "test" for e, part in zip(examples, parts, strict=True) if e.part == "test")


def test_two_hospitals_that_both_number_from_1_have_different_patients():
    examples = [Example("", "a", "1", site="north"), Example("", "a", "1", site="south")]
    assert same_person_pairs(examples) == []


def test_folds_refuse_to_pass_a_users_test_part_off_as_another():
    examples = [*singles(a=9, b=9), Example("", "a", part="test")]
    with pytest.raises(UserError, match="scheme=holdout_kfold"):
        split(examples, scheme="kfold", index=1)
