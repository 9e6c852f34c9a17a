"""What a user can say about how a source is read. Each field is a key under `data` in a config."""

import dataclasses
import shlex

from cxr_jax.errors import UserError

VIEWS = ("frontal", "all")


@dataclasses.dataclass(frozen=True)
class Columns:
    """A manifest's own name for the column of each role.

    A default also stands for the other usual names of its role. An empty name means that the
    manifest has no such column, whatever it seems to have.
    """

    path: str = "path"
    label: str = "label"
    patient: str = "patient"
    split: str = "split"
    site: str = "site"
    study: str = "study"
    view: str = "view"


@dataclasses.dataclass(frozen=True)
class SourceOptions:
    """How to read a source. Under the defaults, the source itself decides."""

    columns: Columns = Columns()
    root: str = ""  # where a manifest's images, and archives fetched by hand, are looked up
    layout: str = ""  # what each level of folders stands for, as in "site/class/patient"
    relabel: str = ""  # THEIRS=OURS pairs with commas between them; an empty OURS leaves out
    views: str = "frontal"  # "all" keeps lateral views

    def __post_init__(self) -> None:
        if self.views not in VIEWS:
            raise UserError(f"data.views is {self.views!r}. Choose from: {', '.join(VIEWS)}.")


DEFAULT_OPTIONS = SourceOptions()


def flag(key: str, value: str = "") -> str:
    """The flag that sets a key, as it would be typed in a shell."""
    return f"--config.data.{key}={shlex.quote(value) if value else ''}"
