"""Timing contenders in turn, each in its own process."""

import dataclasses
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from scripts.benchmarks.contenders import Contender
from scripts.benchmarks.worker import Task

type Samples = dict[Contender, list[float]]


class Race(NamedTuple):
    rates: Samples  # images a second, in each round
    memory: Samples  # the process's peak, in GB


def peak_memory(process: subprocess.Popen) -> float:
    """Waits for a process that must succeed, and gives its peak in GB."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{process.args!r} failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def _start(task: Task, contender: Contender) -> subprocess.Popen:
    own = dataclasses.replace(task, precision=contender.precision, compiled=contender.compiled)
    command = [contender.python, "-m", contender.module, json.dumps(dataclasses.asdict(own))]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    )


def _reply(contender: Contender, worker: subprocess.Popen) -> str:
    assert worker.stdout
    return worker.stdout.readline() or sys.exit(f"{contender} failed; its error is above.")


def race(task: Task, contenders: Sequence[Contender], rounds: int) -> Race:
    """All warm up together, untimed. After that, only one runs at a time."""
    workers = {contender: _start(task, contender) for contender in contenders}
    for contender, worker in workers.items():
        _reply(contender, worker)
    rates: Samples = {contender: [] for contender in workers}
    for _ in range(rounds):
        for contender, worker in workers.items():
            print(file=worker.stdin)
            rates[contender].append(float(_reply(contender, worker)))
    memory = {}
    for contender, worker in workers.items():
        assert worker.stdin
        worker.stdin.close()
        memory[contender] = [peak_memory(worker)]
    return Race(rates, memory)


def seconds_of(jobs: Mapping[Contender, Callable[[], object]], rounds: int) -> Samples:
    samples: Samples = {contender: [] for contender in jobs}
    for _ in range(rounds):
        for contender, job in jobs.items():
            start = time.perf_counter()
            job()
            samples[contender].append(time.perf_counter() - start)
    return samples
