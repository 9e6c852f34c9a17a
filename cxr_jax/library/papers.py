"""The papers' tables and figures."""

from collections.abc import Sequence

from cxr_jax.errors import UserError
from cxr_jax.files import PathLike
from cxr_jax.library.inputs import Keys
from cxr_jax.papers import reproducing
from cxr_jax.papers.study import PAPER_SPLITS, Request


def reproduce(
    table: str | None = None,
    workdir: PathLike = "runs/papers",
    *,
    splits: int = PAPER_SPLITS,
    only: Sequence[str] | None = None,
    marks: PathLike | None = None,
    keys: Keys | None = None,
    estimate: bool = False,
) -> str:
    """One of the papers' tables or figures as Markdown, or the time that it will take, or else the list of them."""
    if table is None:
        return reproducing.listing()
    if not 1 <= splits <= PAPER_SPLITS:
        raise UserError(f"`splits` is from 1 to {PAPER_SPLITS}, not {splits}.")
    patterns = [only] if isinstance(only, str) else only
    request = Request(workdir, keys or {}, splits, patterns, marks)
    text, failed = reproducing.reproduce(table, request, estimate_only=estimate)
    if failed:
        raise UserError(f"Some runs of {table} failed. Without them:\n{text}")
    return text
