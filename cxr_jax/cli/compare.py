"""Compare models, or tables of anyone's predictions, each against the first."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "first", metavar="RUN", help="a run, an export, a cross-validation or a CSV of predictions"
    )
    parser.add_argument("others", nargs="+", metavar="RUN", help="more of the same")
    parser.add_argument(
        "--data",
        metavar="SOURCE",
        help=f"compare on this, and not on their own test images: {options.SOURCE_HELP}",
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        help="write comparison.json, comparison.html and the ROC curves here",
    )
    parser.add_argument(
        "--positive", default="", metavar="CLASS", help="which of two classes is the disease"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options.add_label_map(parser)
    options.add_anyway(parser)
    options.add_skip_bad(parser)
    options.add_plugin(parser)
    options.accept_source_keys(parser)


def run(arguments: argparse.Namespace) -> None:
    import json

    from cxr_jax.reports.comparison_text import describe_comparisons
    from cxr_jax.workflows.compare import compare_runs

    comparisons = compare_runs(
        arguments.first,
        arguments.others,
        arguments.data,
        arguments.out,
        positive=arguments.positive,
        label_map=options.label_map(arguments),
        keys=arguments.overrides,
        skip_bad=arguments.skip_bad_files,
        anyway=arguments.anyway,
    )
    if arguments.json:
        print(json.dumps(comparisons, indent=2))
        return
    print(describe_comparisons(comparisons))
    if arguments.out:
        print(f"Results: {arguments.out}/comparison.html")
