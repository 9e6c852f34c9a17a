"""Each statistic against SciPy, scikit-learn, statsmodels, a published figure or its definition."""

import dataclasses
import math

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics as reference
from statsmodels.stats.contingency_tables import Table2x2, mcnemar
from statsmodels.stats.proportion import proportion_confint

from cxr_jax.evaluation import curves
from cxr_jax.evaluation.disease import METRICS
from cxr_jax.metrics import diagnostic, intervals, paired, ranking, reliability, resampling
from cxr_jax.metrics.sample import Cases, Sample


def random_cases(seed, images=120, patients=None, digits=2):
    rng = np.random.default_rng(seed)
    present = np.arange(images) % 3 == 0
    risks = special.expit(rng.normal(1.5 * present - 1)).round(digits).clip(0.01, 0.99)
    return Cases(present, risks >= 0.4, risks, np.arange(images) % (patients or images))


def table_cases(tp, fp, fn, tn):
    present = np.repeat([True, False, True, False], [tp, fp, fn, tn])
    called = np.repeat([True, True, False, False], [tp, fp, fn, tn])
    return Cases(present, called, called.astype(float), np.arange(len(called)))


def two_classes(cases):
    present, called = (np.stack([~rows, rows], 1) for rows in (cases.present, cases.called))
    risks = np.stack([1 - cases.risks, cases.risks], 1)
    return Sample(present, np.ones_like(present), called, risks, cases.patients, exclusive=True)


def wins(cases):
    """(positives, negatives): the pairs that an AUC is the mean of."""
    return np.heaviside(cases.risks[cases.present, None] - cases.risks[~cases.present], 0.5)


def delong_variance(pairs):
    return pairs.mean(1).var(ddof=1) / pairs.shape[0] + pairs.mean(0).var(ddof=1) / pairs.shape[1]


@pytest.mark.parametrize("seed", range(5))
def test_values_match_scikit_learn(seed):
    cases = random_cases(seed, digits=1 + seed % 3)
    truth, called, risks = cases.present, cases.called, cases.risks
    false_rate, true_rate, _ = reference.roc_curve(truth, risks, drop_intermediate=False)
    lr_positive, lr_negative = reference.class_likelihood_ratios(truth, called)
    expected = {
        "auc": reference.roc_auc_score(truth, risks),
        "sensitivity": reference.recall_score(truth, called),
        "specificity": reference.recall_score(~truth, ~called),
        "ppv": reference.precision_score(truth, called),
        "npv": reference.precision_score(~truth, ~called),
        "lr_positive": lr_positive,
        "lr_negative": lr_negative,
        "average_precision": reference.average_precision_score(truth, risks),
        "brier": reference.brier_score_loss(truth, risks),
        "sensitivity_at_70_specificity": true_rate[false_rate <= 0.3 + 1e-9].max(),
        "specificity_at_90_sensitivity": 1 - false_rate[true_rate >= 0.9 - 1e-9].min(),
        "prevalence": 1 / 3,
        "mean_risk": risks.mean(),
    }
    assert {name: METRICS[name](cases).value for name in expected} == pytest.approx(expected)
    assert reliability.reliability(two_classes(cases))["brier"] == pytest.approx(expected["brier"])
    assert np.allclose(curves.roc_curve(cases)[:2], [false_rate, true_rate])
    precision, recall, _ = reference.precision_recall_curve(truth, risks)
    assert np.allclose(curves.precision_recall_curve(cases), [recall[-2::-1], precision[-2::-1]])


@pytest.mark.parametrize(("found", "total"), [(0, 5), (1, 1), (3, 10), (29, 30), (100, 100)])
def test_a_share_has_the_exact_interval_however_often_each_image_is_copied(found, total):
    successes, patients = np.arange(total) < found, np.arange(total)
    exact = proportion_confint(found, total, method="beta")
    assert intervals.share(successes, patients).interval == pytest.approx(exact)
    copied = intervals.share(successes.repeat(4), patients.repeat(4))
    assert copied.interval == pytest.approx(exact)


def test_copies_of_each_image_change_no_interval():
    cases = random_cases(0)
    copied = Cases(*(np.repeat(column, 3) for column in dataclasses.astuple(cases)))
    for name, compute in METRICS.items():
        # A regression's own standard error is the larger one only while the images are distinct.
        tolerance = 0.15 if name.startswith("calibration") else 0.01
        assert compute(copied) == pytest.approx(compute(cases), abs=tolerance), name


def test_the_auc_rests_on_delongs_variance():
    cases = random_cases(1, images=900)
    variance = delong_variance(wins(cases))
    measured = ranking.measure_auc(cases)
    assert np.square(measured.influences).sum() == pytest.approx(variance)
    normal = stats.norm.interval(0.95, measured.value, math.sqrt(variance))
    assert measured.estimate.interval == pytest.approx(normal, abs=0.003)


def test_the_auc_of_hanley_and_mcneils_ratings():
    """Radiology 1982, table 1: an area of 0.893 with a standard error of 0.032."""
    counts = [33, 6, 6, 11, 2, 3, 2, 2, 11, 33]
    present = np.repeat(np.arange(10) >= 5, counts)
    cases = Cases(present, present, np.repeat(np.arange(10.0) % 5, counts), np.arange(109))
    measured = ranking.measure_auc(cases)
    assert round(measured.value, 3) == 0.893
    assert np.linalg.norm(measured.influences) == pytest.approx(0.032, abs=0.002)


def test_average_precision_has_the_width_of_a_bootstrap():
    cases, rng = random_cases(2, images=1500), np.random.default_rng(0)
    draws = (rng.integers(0, 1500, 1500) for _ in range(200))
    values = [reference.average_precision_score(cases.present[d], cases.risks[d]) for d in draws]
    _, low, high = ranking.average_precision(cases)
    assert high - low == pytest.approx(3.92 * np.std(values), rel=0.12)


def test_likelihood_ratios_have_the_usual_interval_where_counts_are_large():
    cases = table_cases(tp=800, fp=500, fn=400, tn=2000)
    for ours, table in (
        (diagnostic.lr_positive(cases), [[800, 400], [500, 2000]]),
        (diagnostic.lr_negative(cases), [[400, 800], [2000, 500]]),
    ):
        assert ours.interval == pytest.approx(Table2x2(table).riskratio_confint(), rel=0.005)


def test_predictive_values_at_a_prevalence_are_those_of_such_a_population():
    study, population = table_cases(45, 10, 5, 40), table_cases(90, 180, 10, 720)
    assert diagnostic.ppv_at(study, 0.1).value == pytest.approx(diagnostic.ppv(population).value)
    assert diagnostic.npv_at(study, 0.1).value == pytest.approx(diagnostic.npv(population).value)
    faultless = table_cases(10, 0, 0, 10)
    assert diagnostic.lr_positive(faultless).interval is None
    value, low, high = diagnostic.ppv_at(faultless, 0.1)
    assert low < 0.3 and value == high == 1


@pytest.mark.parametrize("shift", [0, 12])
def test_calibration_matches_statsmodels(shift):
    once = random_cases(3, images=900)
    log_odds = np.repeat(special.logit(once.risks) + shift, 2)
    truth, patients = once.present.repeat(2), once.patients.repeat(2)
    cases = Cases(truth, truth, special.expit(log_odds), patients)
    by_patient = {"cov_type": "cluster", "cov_kwds": {"groups": patients}}
    family, ones = sm.families.Binomial(), np.ones(len(truth))
    slope = sm.GLM(truth, sm.add_constant(log_odds), family).fit(**by_patient)
    intercept = sm.GLM(truth, ones, family, offset=log_odds).fit(**by_patient)
    for name, fit in (("calibration_slope", slope), ("calibration_intercept", intercept)):
        assert METRICS[name](cases).value == pytest.approx(fit.params[-1])
        assert METRICS[name](cases).interval == pytest.approx(fit.conf_int()[-1], abs=0.002)


def test_risks_that_separate_the_classes_have_no_slope():
    cases = table_cases(5, 0, 0, 5)
    assert math.isnan(reliability.calibration_slope(cases).value)


def test_the_bootstrap_of_a_single_class_is_the_exact_interval():
    balanced = resampling.summary_estimates(two_classes(table_cases(29, 0, 1, 0)))
    exact = proportion_confint(29, 30, method="beta")
    assert balanced["balanced_accuracy"].interval == pytest.approx(exact, abs=0.01)


def test_risk_groups_net_benefit_and_the_band_follow_their_definitions():
    cases = random_cases(4, images=200, digits=9)
    groups = curves.risk_groups(cases)
    order = np.argsort(cases.risks).reshape(10, 20)
    assert np.allclose(groups.observed, cases.present[order].mean(1))
    assert np.allclose(groups.predicted, cases.risks[order].mean(1))
    benefit, flagged = curves.net_benefit(cases), cases.risks >= 0.2
    gain = (flagged & cases.present).mean() - (flagged & ~cases.present).mean() / 4
    assert benefit.model[benefit.thresholds == 0.2] == pytest.approx([gain])
    band = curves.roc_band(cases)
    curve = [ranking.sensitivity_at(cases, 1 - rate).value for rate in band.false_positive_rate]
    assert (band.low <= curve).all() and (curve <= band.high).all()


def paired_shares(gained, lost, total, copies=1):
    counts = np.array([gained, lost, total - gained - lost]) * copies
    first, second = np.repeat([False, True, True], counts), np.repeat([True, False, True], counts)
    return paired.share_difference(first, second, np.arange(total).repeat(copies))


@pytest.mark.parametrize("copies", [1, 3])
def test_a_difference_of_shares_matches_the_r_package_exact2x2(copies):
    estimate, _ = paired_shares(1, 13, 30, copies)  # mcnemarExactDP(x=1, m=14, n=30)
    assert estimate == pytest.approx((-0.4, -0.60803, -0.13129), abs=2e-4)


def test_mcnemars_p_is_exact_and_agrees_with_its_interval():
    for gained in range(10):
        for lost in range(4):
            (value, low, high), p = paired_shares(gained, lost, 12)
            assert p == pytest.approx(mcnemar([[0, gained], [lost, 0]]).pvalue)
            assert (p < 0.05) == (low > 0 or high < 0)
            assert -1 <= low <= value <= high <= 1


def test_a_difference_of_aucs_is_delongs():
    first, second = random_cases(5, images=900), random_cases(6, images=900)
    pairs = wins(second) - wins(first)
    error = math.sqrt(delong_variance(pairs))
    estimate, p = paired.auc_difference([first], [second])
    assert estimate.value == pytest.approx(pairs.mean())
    normal = stats.norm.interval(0.95, pairs.mean(), error)
    assert estimate.interval == pytest.approx(normal, abs=5e-4)
    assert p == pytest.approx(2 * stats.norm.sf(abs(pairs.mean()) / error), abs=0.003)


def test_other_differences_agree_with_their_p_values():
    verdicts = set()
    for seed in range(12):
        first = random_cases(seed, images=90, patients=45)
        spoilt = np.where(np.arange(90) < 5 * seed, 1 - first.risks, first.risks)
        second = Cases(first.present, spoilt >= 0.4, spoilt, first.patients)
        summaries = paired.summary_differences(two_classes(first), two_classes(second))
        for (_, low, high), p in [paired.auc_difference([first], [second]), *summaries.values()]:
            assert low < high and (p < 0.05) == (low > 0 or high < 0)
            verdicts.add(p < 0.05)
    assert verdicts == {False, True}
