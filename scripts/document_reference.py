"""Writes docs/reference.md from the commands' help and the library's docstrings."""

import argparse
import inspect
import re

import cxr_jax
from cxr_jax.cli import make_parser
from cxr_jax.files import CHECKOUT, write_text

PAGE = CHECKOUT / "docs" / "reference.md"

_OPENING = """# Reference

This page lists every command and every Python name. [Configs](configs.md) lists every key, and
[runs](runs.md#the-run-folder) and [cross-validation](crossvalidation.md#what-it-writes) list their files.
`python -m scripts.document_reference` makes this page from the code."""


def _argument(action: argparse.Action) -> str:
    choices = "{" + ",".join(map(str, action.choices or ())) + "}"
    value = str(action.metavar or (choices if action.choices else action.dest.upper()))
    if action.nargs == 0:
        value = ""
    elif action.nargs in ("+", "*"):
        value += "..."
    return " ".join([*action.option_strings, value]).strip()


def _command(name: str, parser: argparse.ArgumentParser) -> str:
    actions = [action for action in parser._actions if action.dest != "help"]
    rows = [f"| `{_argument(action)}` | {action.help} |" for action in actions]
    table = "\n".join(["| Argument | Meaning |", "|---|---|", *rows]).replace("<", "&lt;")
    parts = [f"### cxr-jax {name}", parser.description, table, parser.epilog]
    return "\n\n".join(filter(None, parts))


def _commands() -> list[str]:
    (commands,) = (a for a in make_parser()._actions if isinstance(a, argparse._SubParsersAction))
    return [_command(name, parser) for name, parser in commands.choices.items()]


def _signature(value: object) -> str:
    if not inspect.isfunction(value):
        return ""
    signature = inspect.signature(value)
    bare = [own.replace(annotation=own.empty) for own in signature.parameters.values()]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"'([^']*)'", r'"\1"', text)


def _name(name: str) -> str:
    value = getattr(cxr_jax, name)
    return f"`cxr_jax.{name}{_signature(value)}`\n\n{inspect.cleandoc(value.__doc__)}"


def rendered() -> str:
    names = [_name(name) for name in sorted(vars(cxr_jax)["__all__"], key=str.lower)]
    return "\n\n".join([_OPENING, "## Commands", *_commands(), "## Python", *names]) + "\n"


if __name__ == "__main__":
    write_text(PAGE, rendered())
