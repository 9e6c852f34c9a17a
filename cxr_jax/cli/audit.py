"""Look for leaks, duplicates and shortcuts in a data set."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=options.SOURCE_HELP)
    parser.add_argument("--out", required=True, metavar="DIR", help="for audit.json and audit.html")
    options.add_skip_bad(parser)
    options.accept_source_keys(parser)


def run(arguments: argparse.Namespace) -> None:
    from cxr_jax.workflows.audit import audit_source

    audit = audit_source(
        arguments.source,
        arguments.out,
        skip_bad=arguments.skip_bad_files,
        keys=arguments.overrides,
    )
    for finding in audit["findings"]:
        print(f"[{finding['severity']}] {finding['text']} {finding['advice']}")
    if not audit["findings"]:
        print("The audit found nothing to report.")
    print(f"Results: {arguments.out}/audit.html")
