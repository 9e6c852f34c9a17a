"""Compare runs on their common test part, each against the first."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="RUN")
    parser.add_argument("others", nargs="+", metavar="RUN")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(arguments: argparse.Namespace) -> None:
    import json

    from cxr_jax.reports.summary import describe_comparison
    from cxr_jax.workflows.compare import compare_runs

    comparisons = compare_runs(arguments.first, arguments.others)
    if arguments.json:
        print(json.dumps(comparisons, indent=2))
    else:
        print(*map(describe_comparison, comparisons), sep="\n\n")
