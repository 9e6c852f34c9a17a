"""Counts the alarms of sound runs: each seed trains on new phantoms, and is evaluated on others.

Config keys are set as in --config.data.image_size=112.
"""

import argparse
import collections
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import cxr_jax
from cxr_jax.cli.options import split_overrides
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.workflows import assessing


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.false_alarms", description=__doc__)
    parser.add_argument("recipe", help="a name or a config file")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--images", type=int, default=180)
    rest, overrides = split_overrides(sys.argv[1:])
    arguments = parser.parse_args(rest)
    cxr_jax.tune_process()
    kinds: collections.Counter[str] = collections.Counter()
    # The pages and these two checks would take most of the time, and raise no alarm.
    slow = ("write_report", "mask_scores", "randomisation")
    skipped: dict[str, Any] = dict.fromkeys(slow, lambda *_: {})
    with tempfile.TemporaryDirectory() as name, mock.patch.multiple(assessing, **skipped):
        folder = Path(name)
        other = write_phantoms(folder / "other", arguments.images // 2, seed=arguments.seeds)
        for seed in range(arguments.seeds):
            source = write_phantoms(folder / f"data{seed}", arguments.images, seed)
            keys = {**overrides, "data.source": source, "seed": seed}
            run = cxr_jax.train(cxr_jax.load_config(arguments.recipe, keys), folder / f"run{seed}")
            results = {"test": run.metrics, "other": cxr_jax.evaluate(run.workdir, other)}
            for part, metrics in results.items():
                raised = [alarm["kind"] for alarm in metrics["alarms"]]
                kinds.update(raised)
                print(seed, part, f"AUC {metrics['auc']:.3f}", *raised, file=sys.stderr)
    print(f"Alarms in {arguments.seeds} runs and their evaluations: {dict(kinds) or 'none'}")


if __name__ == "__main__":
    main()
