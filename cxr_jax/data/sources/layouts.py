"""What the levels of a tree of folders stand for: classes, parts, patients or sites."""

import collections
import dataclasses
import re
from collections.abc import Collection, Mapping

from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.parts import Folders, part_names, parts_of_folders
from cxr_jax.data.sources.patients import is_patient_folder
from cxr_jax.data.sources.views import is_view
from cxr_jax.data.sources.words import is_storage, joined, shared_depth, some_of
from cxr_jax.errors import UserError

_ROLES = ("class", "part", "patient", "site", "*")
_GRADE_WORD = re.compile(r"class|label|category|type|group|grade|stage|level|score|severity")
_MOST_GRADES = 10


@dataclasses.dataclass(frozen=True)
class Place:
    """What a folder's path says about the images in it. Each field is empty where it says nothing."""

    label: str = ""
    part: str = ""
    patient: str = ""
    site: str = ""


def _stated_places(paths: Collection[Folders], layout: str) -> dict[Folders, Place]:
    """Reads each path by a layout such as "site/class". Parts still count at the other levels."""
    roles = layout.casefold().strip("/").split("/")
    if roles.count("class") != 1 or not set(roles) <= set(_ROLES):
        raise UserError(
            f"data.layout is {layout!r}. Name the levels of folders from the top, with one 'class' "
            f"and any of part, patient, site and *, as in {flag('layout', 'site/class')}."
        )
    named = {path: dict(zip(roles, path, strict=False)) for path in paths}
    open_levels = [level for level, role in enumerate(roles) if role in ("part", "*")]
    unclaimed = {
        path: tuple(name for level, name in enumerate(path) if level in open_levels)
        + path[len(roles) :]
        for path in paths
    }
    parts = parts_of_folders(set(unclaimed.values()))
    stated_parts = part_names(names["part"] for names in named.values() if "part" in names)
    places = {}
    for path, names in named.items():
        part = parts[unclaimed[path]][0]
        if "part" in names and names["part"] not in stated_parts:
            raise UserError(
                f"The folder {'/'.join(path)} does not say which part it is. "
                f"Rename {names['part']} to train, validation or test."
            )
        if "part" in names:
            part = stated_parts[names["part"]].part
        places[path] = Place(
            names.get("class", ""), part, names.get("patient", ""), names.get("site", "")
        )
    return places


def _are_serial(names: Collection[str]) -> bool:
    """Whether names are numbered as studies and batches are, and not as grades or classes."""
    stems = {re.sub(r"[\d.]+", "", name) for name in names}
    if len(stems) > len(names) / 2:
        return False
    if len(names) > _MOST_GRADES:
        return True
    counts_from_zero = set(names) == set(map(str, range(len(names))))
    return not counts_from_zero and not any(_GRADE_WORD.fullmatch(joined(stem)) for stem in stems)


def _two_readings(paths: Mapping[Folders, Folders], outer: int, inner: int) -> UserError:
    """The error for two levels that could each be the classes."""
    path, names = max(paths.items(), key=lambda item: len(item[1]))
    choices = []
    for level in (outer, inner):
        classes = some_of(other[level] for other in paths.values() if len(other) > level)
        depths = [depth for depth, name in enumerate(path) if name == names[level]] or [0]
        depth = depths[0] if level == outer else depths[-1]
        choices.append(f"{classes} ({flag('layout', '*/' * depth + 'class')})")
    return UserError(
        f"The classes could be {choices[0]} or {choices[1]}. Give one of the two flags. If the "
        "other level is a split, name its folders train, validation and test instead. If it names "
        "hospitals or patients, write site or patient for it in the flag."
    )


def _class_level(paths: Mapping[Folders, Folders], *, has_parts: bool) -> int:
    """Where the class is in paths that are rid of parts: at the first level where they differ."""
    names = set(paths.values()) - {()}
    level = shared_depth(names)
    candidates = {path[level] for path in names if len(path) > level}
    if not candidates:
        return max(level - 1, 0)  # there is one class
    if level and not has_parts and _are_serial(candidates):  # one class, or a wrapper?
        raise _two_readings(paths, level - 1, level)

    holders = collections.defaultdict(set)
    for path in names:
        if len(path) > level + 1:
            holders[path[level + 1].casefold()].add(path[level])
    repeated = {name for name, outer in holders.items() if len(outer) > 1 and not is_view(name)}
    mostly_repeated = len(holders) > 1 and len(repeated) >= len(holders) / 2
    if mostly_repeated and not _are_serial(holders):
        raise _two_readings(paths, level, level + 1)
    return level


def _may_be_classes(path: Folders) -> Folders:
    """The folders of a path that could name a class. Nothing inside a patient's folder does."""
    names = []
    for name in path:
        if is_patient_folder(name):
            break
        if not is_storage(name):
            names.append(name)
    return tuple(names)


def _guessed_places(paths: Collection[Folders]) -> dict[Folders, Place]:
    """Reads each path with no layout given: parts by their names, and then the classes."""
    parts = parts_of_folders(paths)
    has_parts = any(part for part, _ in parts.values())
    candidates = {
        path: _may_be_classes(remaining)
        for path, (part, remaining) in parts.items()
        if part or not has_parts
    }
    level = _class_level(candidates, has_parts=has_parts)
    places = {}
    for path, (part, _) in parts.items():
        names = candidates.get(path, ())
        places[path] = Place(names[level] if len(names) > level else "", part)
    return places


def read_places(paths: Collection[Folders], layout: str) -> dict[Folders, Place]:
    """What each path stands for, by the user's layout if there is one."""
    return _stated_places(paths, layout) if layout else _guessed_places(paths)


def describe(path: Folders, place: Place) -> str:
    """A path with each folder's role in place of its name, as in "*/PART/CLASS"."""
    roles = {place.site: "SITE", place.patient: "PATIENT", place.label: "CLASS"}
    parts = part_names(path) if place.part else {}
    levels = [roles.get(name, "PART" if name in parts else "*") for name in path]
    return "/".join(levels)
