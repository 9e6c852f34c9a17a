"""Timing contenders in turn, each in its own process, and printing the result."""

import dataclasses
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from scripts.benchmarks.worker import Task

OURS = "Ours"

type Samples = dict[str, list[float]]


class Contender(NamedTuple):
    python: str
    module: str
    variant: str = ""


def race(task: Task, contenders: Mapping[str, Contender], rounds: int) -> tuple[Samples, Samples]:
    """Images a second in each round, and each process's peak memory in GB. Only one runs at a time."""
    workers = {}
    for name, contender in contenders.items():
        settings = json.dumps(
            dataclasses.asdict(dataclasses.replace(task, variant=contender.variant))
        )
        command = [contender.python, "-m", f"scripts.benchmarks.{contender.module}", settings]
        workers[name] = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
    for name, worker in workers.items():  # they warm up together, untimed
        _reply(name, worker)
    rates: Samples = {name: [] for name in workers}
    for _ in range(rounds):
        for name, worker in workers.items():
            print(file=worker.stdin)
            rates[name].append(float(_reply(name, worker)))
    memory = {}
    for name, worker in workers.items():
        assert worker.stdin
        worker.stdin.close()
        memory[name] = [
            os.wait4(worker.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        ]
    return rates, memory


def _reply(name: str, worker: subprocess.Popen) -> str:
    assert worker.stdout
    return worker.stdout.readline() or sys.exit(f"{name} failed; its error is above.")


def seconds_of(jobs: Mapping[str, Callable[[], object]], rounds: int) -> Samples:
    """Each job once to warm its caches, and then in turn."""
    samples: Samples = {name: [] for name in jobs}
    for _ in range(1 + rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            samples[name].append(time.perf_counter() - start)
    return {name: values[1:] for name, values in samples.items()}


class Scoreboard:
    """A Markdown table, printed a row at a time. Ratios are to the best peer; above 1 we are ahead."""

    def __init__(self, title: str, others: Sequence[str], peers: Sequence[str]) -> None:
        self._columns, self._peers = [OURS, *others, *peers], peers
        print(
            f"\n| {' | '.join([title, *self._columns, 'Ratio'])} |\n|{' --- |' * (len(self._columns) + 2)}",
            flush=True,
        )

    def add(self, title: str, samples: Samples, lower_is_better: bool = False) -> None:
        medians = {name: statistics.median(values) for name, values in samples.items()}

        def cell(name: str) -> str:
            values = samples.get(name, [])
            spread = (
                f" ±{(max(values) - min(values)) / 2 / medians[name]:.0%}"
                if len(values) > 1
                else ""
            )
            return f"{medians[name]:.3g}{spread}" if values else "–"

        scores = {name: 1 / value if lower_is_better else value for name, value in medians.items()}
        best = max((scores[name] for name in self._peers if name in scores), default=None)
        ratio = f"{scores[OURS] / best:.2f}" if best else "–"
        print(f"| {' | '.join([title, *map(cell, self._columns), ratio])} |", flush=True)
