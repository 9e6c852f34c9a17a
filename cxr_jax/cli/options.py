"""Arguments that several commands share."""

import argparse
from collections.abc import Sequence

from cxr_jax.errors import UserError

SOURCE_HELP = (
    "a name (d1, d2, d3, covid_healthy, kermany, phantom), class folders, a CSV manifest, a zip or a "
    "prepared file"
)
_PREFIX = "--config."


def split_overrides(argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The ordinary arguments, and each `--config.KEY=VALUE` or `--config.KEY VALUE`."""
    rest, overrides, words = [], {}, iter(argv)
    for word in words:
        if not word.startswith(_PREFIX):
            rest.append(word)
            continue
        key, equals, value = word.removeprefix(_PREFIX).partition("=")
        overrides[key] = value if equals else next(words, "--")
        if not equals and overrides[key].startswith("--"):
            raise UserError(f"{word} needs a value, as in {word}=VALUE.")
    return rest, overrides


def accept_overrides(parser: argparse.ArgumentParser, example: str) -> None:
    parser.set_defaults(overrides={})
    parser.epilog = f"Config keys are set as in --config.{example}."


def accept_source_keys(parser: argparse.ArgumentParser) -> None:
    accept_overrides(
        parser, "data.columns.path=NAME or --config.data.root=DIR, for reading a source"
    )


def add_plugin(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        metavar="FILE.py",
        help="run this file first, to register your own model",
    )


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run or an export")
    add_plugin(parser)


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="images, folders or manifests")
    accept_source_keys(parser)


def image_paths(arguments: argparse.Namespace) -> list[str]:
    """The images that the arguments of `add_paths` stand for."""
    from cxr_jax.config import source_options
    from cxr_jax.data.sources import expand_paths

    return expand_paths(arguments.paths, source_options(arguments.overrides))


def add_skip_bad(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skip-bad-files",
        action="store_true",
        help="leave out, and count, files that cannot be read",
    )


def add_anyway(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--anyway",
        action="store_true",
        help="go on with pictures that seem to be no frontal chest films",
    )


def add_threshold(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="call the disease, or each finding, from this risk up, in place of the stored decision",
    )


def add_label_map(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--map-label",
        action="append",
        default=[],
        metavar="THEIRS=OURS",
        help="read a label as one of the model's; THEIRS= leaves out a class, or ignores a finding",
    )


def label_map(arguments: argparse.Namespace) -> dict[str, str]:
    """What the arguments of `add_label_map` say."""
    if malformed := [text for text in arguments.map_label if "=" not in text]:
        raise UserError(f"--map-label takes THEIRS=OURS, not {malformed[0]!r}.")
    return dict(text.rsplit("=", 1) for text in arguments.map_label)
