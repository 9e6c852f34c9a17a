"""Score a run on its own test part, or on other data."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--data", metavar="SOURCE", help=options.SOURCE_HELP)
    parser.add_argument(
        "--out", metavar="DIR", help="write predictions.csv, metrics.json and report.html here"
    )
    parser.add_argument(
        "--map-label",
        action="append",
        default=[],
        metavar="THEIRS=OURS",
        help="read a label as one of the model's classes; THEIRS= leaves its images out",
    )
    parser.add_argument(
        "--masks",
        metavar="MANIFEST",
        help="take lung_mask and lesion_mask from here, for the heat-map checks",
    )
    options.add_anyway(parser)
    options.add_skip_bad(parser)
    options.accept_source_keys(parser)


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.errors import UserError
    from cxr_jax.reports.summary import opening_lines
    from cxr_jax.workflows.evaluate import evaluate

    if malformed := [text for text in arguments.map_label if "=" not in text]:
        raise UserError(f"--map-label takes THEIRS=OURS, not {malformed[0]!r}.")
    metrics = evaluate(
        arguments.folder,
        arguments.data,
        arguments.out,
        label_map=dict(text.rsplit("=", 1) for text in arguments.map_label),
        keys=arguments.overrides,
        skip_bad=arguments.skip_bad_files,
        masks=arguments.masks,
        anyway=arguments.anyway,
    )
    print(*opening_lines(metrics), sep="\n")
    if arguments.out:
        print(f"Results: {arguments.out}/report.html")
