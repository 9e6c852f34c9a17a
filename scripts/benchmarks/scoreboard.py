"""The results of races as a Markdown table, printed a row at a time."""

import statistics
from collections.abc import Sequence

from scripts.benchmarks.contenders import OURS, Contender
from scripts.benchmarks.racing import Samples


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _figure(values: list[float]) -> str:
    median = statistics.median(values)
    if len(values) == 1:
        return f"{median:.3g}"
    return f"{median:.3g} ±{(max(values) - min(values)) / 2 / median:.0%}"


class Scoreboard:
    """A cell shows its library's best form. The ratio is to the best peer, and above 1 we lead."""

    def __init__(self, title: str, peers: Sequence[str]) -> None:
        self._libraries = [OURS, *peers]
        print()
        _print_row(title, *self._libraries, "Ratio")
        _print_row(*["---"] * (len(self._libraries) + 2))

    def _add_row(self, title: str, samples: Samples, lower_is_better: bool) -> None:
        def score(contender: Contender) -> float:
            median = statistics.median(samples[contender])
            return 1 / median if lower_is_better else median

        cells, scores = [], {}
        for library in self._libraries:
            forms = [contender for contender in samples if contender.library == library]
            if not forms:
                cells.append("–")
                continue
            best = max(forms, key=score)
            scores[library] = score(best)
            settings = "" if best.settings == "float32" else f" ({best.settings})"
            cells.append(_figure(samples[best]) + settings.replace("float32, ", ""))
        ours = scores.pop(OURS)
        _print_row(title, *cells, f"{ours / max(scores.values()):.2f}" if scores else "–")

    def add(self, title: str, samples: Samples, *, lower_is_better: bool = False) -> None:
        """One row in float32 and, where reduced precisions raced, one with all of them."""
        exact = {form: values for form, values in samples.items() if form.precision == "float32"}
        self._add_row(title, exact, lower_is_better)
        if len(exact) < len(samples):
            self._add_row("The same, in any precision", samples, lower_is_better)
