"""How often the 95% intervals cover the truth, in seeded simulations of a diagnostic study.

python -m scripts.coverage [--replicates N] [--auc A] [--task T] [--cohort] [--paired]
"""

import argparse
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import beta, norm

from cxr_jax.evaluation.disease import METRICS
from cxr_jax.evaluation.scoring import overall_estimates
from cxr_jax.metrics import TITLES, diagnostic, paired, ranking
from cxr_jax.metrics.intervals import Estimate
from cxr_jax.metrics.sample import Sample

POSITIVES = (5, 10, 30, 100)
_MOST_IMAGES = (1, 5)
_SPREAD_OF_ILL = 1.3  # disease is plain in some and faint in others, so their scores vary more
_POPULATION = 400_000  # patients, whose figures count as the truth
_TASKS = ("disease", "classes", "findings")

_AGREEMENT = 0.7  # the correlation between two models' scores
_SECOND_MODELS_LOSS = 0.05  # of AUC

type Measure = Callable[["Study", np.random.Generator], dict[str, Estimate]]


def _blend(shared: np.ndarray, own: np.ndarray, correlation: float) -> np.ndarray:
    return correlation * shared + math.sqrt(1 - correlation**2) * own


@dataclasses.dataclass(frozen=True)
class Study:
    positives: int  # patients with the disease, or with each of them
    most_images: int  # each patient has from one image to this many
    negatives: int = 100
    auc: float = 0.9
    correlation: float = 0.6  # between the scores of one patient's images
    task: str = "disease"  # or two diseases and health as classes, or four findings
    cohort: bool = False  # whether the number of positives is left to chance

    def _truth(self, rng: np.random.Generator) -> np.ndarray:
        """Bool (patients, columns)."""
        counts = np.array(
            [self.negatives, *[self.positives] * (2 if self.task == "classes" else 1)]
        )
        if self.cohort:
            counts = rng.multinomial(counts.sum(), counts / counts.sum())
        truth = np.repeat(np.eye(len(counts), dtype=bool), counts, axis=0)
        return rng.permuted(np.tile(truth[:, 1:], 4), axis=0) if self.task == "findings" else truth

    def _noise(self, patients: np.ndarray, columns: int, rng: np.random.Generator) -> np.ndarray:
        of_patient = rng.normal(size=(patients[-1] + 1, columns))[patients]
        of_image = rng.normal(size=of_patient.shape)
        return _blend(of_patient, of_image, math.sqrt(self.correlation))

    def _model(
        self, present: np.ndarray, patients: np.ndarray, noise: np.ndarray, auc: float
    ) -> Sample:
        """Scores are normal, and are called midway between the means of health and disease."""
        gap = norm.ppf(auc) * math.hypot(1, _SPREAD_OF_ILL)
        margins = np.where(present, _SPREAD_OF_ILL * noise + gap / 2, noise - gap / 2)
        logits = gap / _SPREAD_OF_ILL * margins + math.log(self.positives / self.negatives)
        known = np.ones_like(present)
        if self.task == "findings":
            return Sample(present, known, margins > 0, expit(logits), patients, exclusive=False)
        margins[:, 0] = logits[:, 0] = 0
        called = margins == margins.max(1, keepdims=True)
        return Sample(present, known, called, softmax(logits, 1), patients, exclusive=True)

    def draw(self, rng: np.random.Generator) -> tuple[Sample, Sample]:
        """The predictions of a model, and of a slightly worse one, for the same new patients."""
        truth = self._truth(rng)
        images = rng.integers(1, self.most_images + 1, len(truth))
        patients = np.repeat(np.arange(len(truth)), images)
        noise, other = (self._noise(patients, truth.shape[1], rng) for _ in range(2))
        first = self._model(truth[patients], patients, noise, self.auc)
        similar = _blend(noise, other, _AGREEMENT)
        second = self._model(truth[patients], patients, similar, self.auc - _SECOND_MODELS_LOSS)
        return first, second

    def population(self, patients: int) -> "Study":
        times = patients // (self.positives + self.negatives)
        return dataclasses.replace(
            self, positives=times * self.positives, negatives=times * self.negatives
        )


class Outcome(NamedTuple):
    coverage: float  # among the samples in which the figure is defined
    width: float  # the mean, as a multiple of the simulated spread: 3.92 standard deviations


def every_figure(study: Study, rng: np.random.Generator) -> dict[str, Estimate]:
    sample, _ = study.draw(rng)
    if study.task != "disease":
        return overall_estimates(sample)
    cases = sample.cases(1)
    names = [name for name in METRICS if study.cohort or name != "prevalence"]
    return {name: METRICS[name](cases) for name in names} | overall_estimates(sample)


def every_difference(study: Study, rng: np.random.Generator) -> dict[str, Estimate]:
    first, second = study.draw(rng)
    ill = first.present[:, 1]
    calls = first.called[ill, 1], second.called[ill, 1]
    differences = {
        "auc": paired.auc_difference(ranking.ranked_columns(first), ranking.ranked_columns(second)),
        "sensitivity": paired.share_difference(*calls, first.patients[ill]),
        **paired.summary_differences(first, second),
    }
    return {name: difference.estimate for name, difference in differences.items()}


def simulate(
    study: Study, replicates: int, measure: Measure = every_figure, population: int = _POPULATION
) -> dict[str, Outcome]:
    rng = np.random.default_rng([study.positives, study.most_images])
    truths = measure(study.population(population), rng)
    trials = [measure(study, rng) for _ in range(replicates)]
    outcomes = {}
    for name, truth in truths.items():
        values, lows, highs = np.array([trial[name] for trial in trials if trial[name].interval]).T
        covered = (lows <= truth.value) & (truth.value <= highs)
        outcomes[name] = Outcome(covered.mean(), (highs - lows).mean() / (3.92 * values.std()))
    return outcomes


def width_against_exact(study: Study, replicates: int) -> float:
    """The most that an interval of sensitivity is wider than Clopper and Pearson's, as a ratio."""
    rng = np.random.default_rng(0)
    samples = [study.draw(rng)[0].cases(1) for _ in range(replicates)]
    _, lows, highs = np.array([diagnostic.sensitivity(cases) for cases in samples]).T
    found = np.array([diagnostic.counts(cases)["tp"] for cases in samples])
    exact_lows = np.nan_to_num(beta.ppf(0.025, found, study.positives - found + 1), nan=0)
    exact_highs = np.nan_to_num(beta.ppf(0.975, found + 1, study.positives - found), nan=1)
    return float(((highs - lows) / (exact_highs - exact_lows)).max())


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(studies: Sequence[Study], outcomes: Sequence[dict[str, Outcome]]) -> str:
    """In Markdown. Each cell is the coverage in percent, and the width in brackets."""
    heads = [f"{study.positives}{'+' * (study.most_images > 1)}" for study in studies]
    lines = [_row(["Positive patients", *heads]), _row(["---"] * (len(studies) + 1))]
    for name in outcomes[0]:
        cells = [f"{100 * each[name].coverage:.1f} ({each[name].width:.2f})" for each in outcomes]
        lines.append(_row([TITLES[name], *cells]))
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--auc", type=float, default=Study.auc)
    parser.add_argument("--correlation", type=float, default=Study.correlation)
    parser.add_argument("--negatives", type=int, default=Study.negatives)
    parser.add_argument("--task", choices=_TASKS, default=Study.task)
    parser.add_argument("--cohort", action="store_true", help="leave the prevalence to chance")
    parser.add_argument("--paired", action="store_true", help="cover two models' differences")
    options = vars(parser.parse_args())
    replicates = options.pop("replicates")
    measure = every_difference if options.pop("paired") else every_figure
    sizes = itertools.product(_MOST_IMAGES, POSITIVES)
    studies = [Study(positives, most_images, **options) for most_images, positives in sizes]
    print(table(studies, [simulate(study, replicates, measure) for study in studies]))
    print(f"\n+: each patient has one to {_MOST_IMAGES[-1]} images.")
    if measure is every_figure:
        single = [Study(positives, 1, auc=options["auc"]) for positives in POSITIVES]
        widest = max(width_against_exact(study, replicates) for study in single)
        print(f"With one image each, sensitivity's interval is {widest:.2f} times the exact one.")


if __name__ == "__main__":
    main()
