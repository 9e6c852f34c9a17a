"""Score a run on its own test part, or on other data."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--data", metavar="SOURCE", help=options.SOURCE_HELP)
    parser.add_argument(
        "--out", metavar="DIR", help="write predictions.csv, metrics.json and report.html here"
    )
    parser.add_argument("--name", default="", help="what the model card calls this data")
    options.add_label_map(parser)
    options.add_threshold(parser)
    parser.add_argument(
        "--masks",
        metavar="MANIFEST",
        help="take lung_mask and lesion_mask from here, for the heat-map checks",
    )
    options.add_anyway(parser)
    options.add_skip_bad(parser)
    options.accept_overrides(
        parser, "data.root=DIR, for reading a source, or --config.report.prevalence=0.05"
    )


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.reports.summary import opening_lines
    from cxr_jax.workflows.evaluate import assess

    report = assess(
        arguments.folder,
        arguments.data,
        arguments.out,
        label_map=options.label_map(arguments),
        keys=arguments.overrides,
        skip_bad=arguments.skip_bad_files,
        masks=arguments.masks,
        anyway=arguments.anyway,
        threshold=arguments.threshold,
        name=arguments.name,
    )
    print(*opening_lines(report.metrics), sep="\n")
    if arguments.out:
        print(f"Results: {arguments.out}/report.html")
