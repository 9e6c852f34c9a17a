"""The errors that a user can mend. The command line prints them without a traceback."""

import difflib
import logging
from collections.abc import Iterable


class UserError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class Unavailable(UserError):
    """Data or weights that could not be found or downloaded."""


class BadImage(UserError):
    """A file or array that is not one readable radiograph."""


class NotARadiograph(BadImage):
    """A sound file that holds something else, such as a report. A set passes over it."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason  # a few fixed words, with nothing of the file's own


class NotFrontal(BadImage):
    """A sound picture that seems to be no frontal chest film, and so gets no diagnosis."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}. If it is a frontal chest film, add --anyway.")


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving its state."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them."""
    known = sorted(known)
    nearest = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(known)}."


def bullet_list(lines: Iterable[str]) -> str:
    return "".join(f"\n  {line}" for line in lines)


def raise_if_any(errors: list[BadImage], total: int) -> None:
    """Names the bad files together. Objects that are not radiographs only count if all are such."""
    others = [error for error in errors if isinstance(error, NotARadiograph)]
    if others and len(others) == len(errors) < total:
        logging.getLogger(__name__).warning("Passed over:%s", bullet_list(map(str, others)))
    elif errors:
        raise BadImage(
            f"{len(errors)} of {total} files could not be used:{bullet_list(map(str, errors))}"
        )
