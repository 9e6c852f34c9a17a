"""What the levels of a tree of folders stand for: classes, parts, patients or sites."""

import collections
import dataclasses
import re
from collections.abc import Collection, Mapping

from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.parts import Folders, part_names, parts_of_folders
from cxr_jax.data.sources.patients import is_patient_folder
from cxr_jax.data.sources.views import is_view
from cxr_jax.data.sources.words import is_storage, shared_depth, some_of
from cxr_jax.errors import UserError

_ROLES = ("class", "part", "patient", "site", "*")


@dataclasses.dataclass(frozen=True)
class Place:
    """What a folder's path says about the images in it. Each field is empty where it says nothing."""

    label: str = ""
    part: str = ""
    patient: str = ""
    site: str = ""


def stated_places(paths: Collection[Folders], layout: str) -> dict[Folders, Place]:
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


def _are_numbered(names: Collection[str]) -> bool:
    """Whether names differ only by a number, as those of studies and batches do. 0 and 1 are classes."""
    stems = {re.sub(r"[\d.]+", "", name) for name in names}
    return len(stems) <= len(names) / 2 and set(names) != {"0", "1"}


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
        "other level is a split, name its folders train, validation and test instead."
    )


def _class_level(paths: Mapping[Folders, Folders]) -> int:
    """Where the class is in paths that are rid of parts: at the first level where they differ."""
    names = set(paths.values()) - {()}
    level = shared_depth(names)
    candidates = {path[level] for path in names if len(path) > level}
    if not candidates:
        return max(level - 1, 0)  # there is one class
    if level and _are_numbered(candidates):
        raise _two_readings(paths, level - 1, level)

    holders = collections.defaultdict(set)
    for path in names:
        if len(path) > level + 1:
            holders[path[level + 1].casefold()].add(path[level])
    repeated = {name for name, outer in holders.items() if len(outer) > 1 and not is_view(name)}
    if len(repeated) > 1 and len(repeated) >= len(holders) / 2 and not _are_numbered(repeated):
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


def guessed_places(paths: Collection[Folders]) -> dict[Folders, Place]:
    """Reads each path with no layout given: parts by their names, and then the classes."""
    parts = parts_of_folders(paths)
    has_parts = any(part for part, _ in parts.values())
    candidates = {
        path: _may_be_classes(remaining)
        for path, (part, remaining) in parts.items()
        if part or not has_parts
    }
    level = _class_level(candidates)
    places = {}
    for path, (part, _) in parts.items():
        names = candidates.get(path, ())
        places[path] = Place(names[level] if len(names) > level else "", part)
    return places


def describe(path: Folders, place: Place) -> str:
    """A path with each folder's role in place of its name, as in "*/PART/CLASS"."""
    roles = {place.site: "SITE", place.patient: "PATIENT", place.label: "CLASS"}
    parts = part_names(path) if place.part else {}
    levels = [roles.get(name, "PART" if name in parts else "*") for name in path]
    return "/".join(levels)
