"""Which part a name stands for: train, validation or test. Folders, cells and files share this."""

import dataclasses
import re
from collections.abc import Collection, Iterable

from cxr_jax.data.examples import PARTS
from cxr_jax.data.sources.words import STORAGE_WORDS, shared_depth, words
from cxr_jax.errors import UserError

Folders = tuple[str, ...]

_EVALUATION = "evaluation"  # the test part, or the validation part where there is a test part too
_DEVELOPMENT = "development"  # the training part, or the validation part beside a training part
_SPELLINGS = {
    "train": r"train(ing)?(val(id(ation)?)?)?|trn|learn(ing)?",
    "validation": r"val(id(ation|ate|ating)?)?|dev|tun(e|ing)",
    "test": r"test(s|ing)?|tst|h[oe]ldout",
    _EVALUATION: r"eval(uation)?",
    _DEVELOPMENT: r"devel(opment)?|derivation",
}
_ENDINGS = "|".join(sorted(STORAGE_WORDS))
_PATTERNS = {part: re.compile(rf"(is)?({stem})({_ENDINGS})?") for part, stem in _SPELLINGS.items()}
_LINKING_WORDS = frozenset({"is", "in", "for", "and", "use", "used", "part"})


@dataclasses.dataclass(frozen=True)
class PartName:
    """A name that mentions a part."""

    part: str
    rest: str  # what else it says: "external" in "external_test", and nothing in "test_set_2"


def _mentioned_part(name: str) -> PartName | None:
    text = re.sub(r"\b(h[oe]ld) out", r"\1out", " ".join(words(name)))
    parts = set()
    rest = []
    for word in text.split():
        matching = [part for part, pattern in _PATTERNS.items() if pattern.fullmatch(word)]
        parts.update(matching)
        if not matching and word not in STORAGE_WORDS and word not in _LINKING_WORDS:
            rest.append(word)
    if parts == {"train", "validation"}:  # what is left once the test part is set aside
        parts = {"train"}
    if len(parts) != 1:
        return None
    only_numbers = all(word.isdigit() for word in rest)
    return PartName(parts.pop(), "" if only_numbers else " ".join(rest))


def part_names(names: Iterable[str]) -> dict[str, PartName]:
    """Those of the names that mention a part. They are read together, as "eval" needs."""
    found = {name: mention for name in set(names) if (mention := _mentioned_part(name))}
    present = {mention.part for mention in found.values()}
    meanings = {
        _EVALUATION: "validation" if "test" in present else "test",
        _DEVELOPMENT: "validation" if "train" in present else "train",
    }
    return {
        name: PartName(meanings.get(mention.part, mention.part), mention.rest)
        for name, mention in found.items()
    }


def latest(parts: Iterable[str]) -> str:
    """The part that is furthest from training, which is where a twice-listed image cannot leak."""
    return max(parts, key=("", *PARTS).index, default="")


def _folder_part_names(paths: Collection[Folders]) -> dict[str, PartName]:
    """The folder names that stand for parts.

    A name that says more, such as "test_positive", does so only beside a name of another part,
    or beside the folder that it is a part of.
    """
    depth = shared_depth(paths)
    wrappers = part_names(name for path in paths for name in path[:depth])
    inner_names = {name for path in paths for name in path[depth:]}
    inner = part_names(inner_names)
    names = {name: mention for name, mention in wrappers.items() if not mention.rest}
    if not inner:
        return names
    several_parts = len({mention.part for mention in inner.values()}) > 1
    spoken_names = {" ".join(words(name)) for name in inner_names}
    for name, mention in inner.items():
        if several_parts or not mention.rest or mention.rest in spoken_names:
            names[name] = mention
    return names


def parts_of_folders(paths: Collection[Folders]) -> dict[Folders, tuple[str, Folders]]:
    """For each path, the part that it names at any depth, and the path without that name.

    In "train_normal" beside "test_normal", the word that the parts share stays as a folder.
    """
    names = _folder_part_names(paths)
    parts_by_rest: dict[str, set[str]] = {}
    for mention in names.values():
        parts_by_rest.setdefault(mention.rest, set()).add(mention.part)
    depth = shared_depth(paths)
    result = {}
    for path in paths:
        outer_parts = [names[name].part for name in path[:depth] if name in names]
        own_parts = {names[name].part for name in path[depth:] if name in names}
        if len(own_parts) > 1:
            raise UserError(
                f"The folder {'/'.join(path)} names two parts, {' and '.join(sorted(own_parts))}. "
                "Rename or move it, so that each image lies in one part."
            )
        remaining = []
        for name in path:
            if name not in names:
                remaining.append(name)
            elif names[name].rest and len(parts_by_rest[names[name].rest]) > 1:
                remaining.append(names[name].rest)
        candidates = ["", *outer_parts, *own_parts]  # the innermost counts
        result[path] = (candidates[-1], tuple(remaining))
    return result
