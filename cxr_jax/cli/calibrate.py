"""Write an export whose risks and thresholds suit a new site, from a labelled sample of it."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--data", required=True, metavar="SOURCE", help=options.SOURCE_HELP)
    parser.add_argument("--out", required=True, metavar="DIR", help="for the new export")
    parser.add_argument(
        "--images",
        type=int,
        metavar="N",
        help="use only N images, of patients drawn at random, which leaves the rest for a test",
    )
    parser.add_argument("--seed", type=int, default=0, help="of that draw")
    options.add_label_map(parser)
    options.add_anyway(parser)
    options.add_skip_bad(parser)
    options.accept_overrides(
        parser, "data.root=DIR, for reading a source, or --config.report.decision=sensitivity"
    )


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.inference.site_calibration import describe_calibration
    from cxr_jax.reports.summary import alarm_lines
    from cxr_jax.workflows.calibrate import calibrate

    result = calibrate(
        arguments.folder,
        arguments.data,
        arguments.out,
        images=arguments.images,
        seed=arguments.seed,
        label_map=options.label_map(arguments),
        skip_bad=arguments.skip_bad_files,
        keys=arguments.overrides,
        anyway=arguments.anyway,
    )
    print(*alarm_lines(result.alarms), *describe_calibration(result.record), sep="\n")
    print(
        "A later evaluation of the export leaves out these images, and the training images that it "
        "knows. It cannot check patients, so keep their other films out yourself."
    )
    print(f"Export: {result.folder}")
