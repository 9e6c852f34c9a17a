"""Compare runs on their common test part, each against the first."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="RUN")
    parser.add_argument("others", nargs="+", metavar="RUN")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(arguments: argparse.Namespace) -> None:
    import json

    from cxr_jax.experiment.comparing import compare_runs, describe_comparison

    comparisons = compare_runs(arguments.first, arguments.others)
    print(
        json.dumps(comparisons, indent=2)
        if arguments.json
        else "\n\n".join(map(describe_comparison, comparisons))
    )
