"""Names as words, so that no rule depends on case, separators or how words are joined."""

import collections
import re
from collections.abc import Callable, Iterable, Sequence

_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"\d+|[^\W\d_]+")
_EMPTY_SIGN = re.compile(r"[-–—?._/*\s]*|#[A-Z/0]+[!?]")  # the latter are spreadsheets' errors

# Words that say how files are kept, and nothing of what they show.
STORAGE_WORDS = frozenset(
    {"data", "dataset", "datasets", "set", "sets", "subset", "split", "list", "folder"}
    | {"file", "files", "image", "images", "img", "imgs", "png", "jpg", "jpeg", "dicom", "dcm"}
    | {"cxr", "xray", "xrays", "radiographs"}
)
_MISSING_MARKS = frozenset(
    {"na", "nan", "nat", "null", "unk", "tbd", "todo", "blank", "empty"}
    | {"missing", "unknown", "undefined", "unspecified", "unlabeled", "unlabelled", "pending"}
    | {"nolabel", "nodata", "notavailable", "notapplicable", "notknown", "notrecorded"}
    | {"notlabeled", "notlabelled", "notspecified", "notprovided", "notread"}
)


def words(name: str) -> list[str]:
    """The words and numbers of a name, in lower case: "isTest_2" gives is, test and 2."""
    return _WORD.findall(_CAMEL_JOINT.sub(" ", name).casefold())


def joined(name: str) -> str:
    """A name's words with nothing between them."""
    return "".join(words(name))


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds a mark that stands for empty, such as NA, ? or #REF!."""
    return joined(cell) in _MISSING_MARKS or bool(_EMPTY_SIGN.fullmatch(cell))


def is_storage(name: str) -> bool:
    """Whether a folder's name says only that it holds files, as "images_001" does."""
    text_words = [word for word in words(name) if not word.isdigit()]
    return bool(text_words) and STORAGE_WORDS.issuperset(text_words)


def commonest_spellings(names: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    """For each name, the commonest of the names that share its key."""
    by_key: dict[str, str] = {}
    spellings = {}
    for name, _ in collections.Counter(names).most_common():
        spellings[name] = by_key.setdefault(key(name), name)
    return spellings


def shared_depth(paths: Iterable[Sequence[str]]) -> int:
    """How many leading names all the paths have in common."""
    depth = 0
    for names in zip(*paths, strict=False):
        if len(set(names)) > 1:
            break
        depth += 1
    return depth


def some_of(names: Iterable[str], most: int = 6) -> str:
    """The first few names in order, for a message."""
    ordered = sorted(set(names))
    shown = ", ".join(ordered[:most])
    return shown if len(ordered) <= most else f"{shown} and {len(ordered) - most} more"
