"""Make one of the papers' tables or figures, with every run behind it."""

import argparse

from cxr_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="leave it out to list them")
    parser.add_argument("--list", action="store_true", help="list the tables and figures")
    parser.add_argument(
        "--workdir",
        metavar="DIR",
        default="runs/papers",
        help="tables share the runs in it; default: runs/papers",
    )
    parser.add_argument(
        "--splits", type=int, default=5, choices=range(1, 6), help="how many of the five to run"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="CONFIG",
        help="run only the configs that match these patterns, such as '*_d1'",
    )
    parser.add_argument(
        "--marks", metavar="MANIFEST", help="images with a lesion_mask column, for paper2-figure8"
    )
    parser.add_argument(
        "--estimate", action="store_true", help="time a few steps, and say how long it will take"
    )
    options.accept_overrides(parser, "train.epochs=1, for a short budget")


def run(arguments: argparse.Namespace) -> int:
    from cxr_jax.papers.reproducing import listing, reproduce
    from cxr_jax.papers.study import Request

    if arguments.list or not arguments.table:
        print(listing())
        return 0
    request = Request(
        arguments.workdir, arguments.overrides, arguments.splits, arguments.only, arguments.marks
    )
    text, failed = reproduce(arguments.table, request, estimate_only=arguments.estimate)
    print(text)
    return int(failed)
