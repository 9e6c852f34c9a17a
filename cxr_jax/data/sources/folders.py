"""A folder of images, with a folder for each class and perhaps for each part."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from cxr_jax.data.examples import Example, LeftOut
from cxr_jax.data.sources import layouts
from cxr_jax.data.sources.columns import has_own_split
from cxr_jax.data.sources.findings import labels_of_cells, with_findings
from cxr_jax.data.sources.labels import with_classes
from cxr_jax.data.sources.layouts import Place
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.masks import Pairing, pair_masks
from cxr_jax.data.sources.options import DEFAULT_OPTIONS, flag
from cxr_jax.data.sources.part_lists import with_listed_parts
from cxr_jax.data.sources.parts import Folders, part_names
from cxr_jax.data.sources.patients import with_patients_from_folders
from cxr_jax.data.sources.published import with_kermany_patients
from cxr_jax.data.sources.views import view_in_path, without_laterals
from cxr_jax.data.sources.walking import TABLE_SUFFIXES, ImageFile, walk
from cxr_jax.data.sources.words import shared_depth, some_of
from cxr_jax.errors import UserError
from cxr_jax.settings import SourceOptions


def _nested_copies(images: Sequence[ImageFile]) -> set[ImageFile]:
    """The images of a folder that repeats the tree around it, as an archive unpacked twice does."""
    depth = shared_depth({image.folders for image in images})
    by_path = {(*image.folders[depth:], image.name): image for image in images}
    below_top: dict[str, list[tuple[str, ...]]] = {}
    for path in by_path:
        below_top.setdefault(path[0], []).append(path)

    def is_repeat(path: tuple[str, ...]) -> bool:
        if len(path) < 3 or path[1:] not in by_path:
            return False
        inner, outer = Path(by_path[path].path), Path(by_path[path[1:]].path)
        return inner.exists() and outer.exists() and inner.stat().st_size == outer.stat().st_size

    tops = [paths for top, paths in below_top.items() if all(map(is_repeat, paths))]
    return {by_path[path] for paths in tops if not part_names(paths[0][:1]) for path in paths}


def _tables_above(root: Path, images: Sequence[ImageFile]) -> list[Path]:
    """The tables and lists in the root, and in the folders that wrap all its images."""
    depth = shared_depth({image.folders for image in images})
    wrappers = [root.joinpath(*images[0].folders[:level]) for level in range(depth + 1)]
    files = [path for folder in wrappers for path in sorted(folder.glob("[!.]*"))]
    return [path for path in files if path.suffix in TABLE_SUFFIXES and path.is_file()]


def _no_part_error(image: ImageFile, folders_with_part: Folders) -> UserError:
    remedy = "Move it or its folder into a part, or out of the source."
    if part_names(folders_with_part[:1]):
        remedy += f" If the top folders are classes, give {flag('layout', 'class')}."
    return UserError(
        f"{image.path} is in no train, validation or test folder, but other images are, as in "
        f"{'/'.join(folders_with_part)}. {remedy}"
    )


def _outside_parts(images: Sequence[ImageFile], places: Mapping[Folders, Place]) -> list[ImageFile]:
    """The images of other folders beside a whole split. Anywhere else, one with no part is an error."""
    with_part = [path for path, place in places.items() if place.part]
    strays = [image for image in images if not places[image.folders].part]
    if not with_part or not strays:
        return []
    depth = shared_depth(places)
    tops = {path[depth] for path in with_part}
    parts = {places[path].part for path in with_part}
    is_whole_split = "train" in parts and len(parts) > 1 and set(part_names(tops)) == tops
    for image in strays:
        if not is_whole_split or len(image.folders) == depth:
            raise _no_part_error(image, with_part[0])
    return strays


def _no_class_error(image: ImageFile, tables: Sequence[Path]) -> UserError:
    remedy = "Put each image in a folder named after its class, or list the images in a manifest."
    if manifests := [str(path) for path in tables if path.suffix != ".txt"]:
        remedy += f" If {some_of(manifests)} holds the labels, give that as the source."
    elif image.folders:
        remedy += f" If a folder above it is its class, say which, as in {flag('layout', 'class')}."
    return UserError(f"{image.path} lies outside any class folder. {remedy}")


def _with_split_beside(listing: Listing, tables: Sequence[Path], options: SourceOptions) -> Listing:
    """Takes up a split that is kept in files among the class folders."""
    if any(example.part for example in listing.examples) or not options.columns.split:
        return listing
    for table in tables:
        if has_own_split(table):
            raise UserError(
                f"{table} holds a split, and the folders beside it do not. Give it as the source, "
                f"or read the folders alone with {flag('columns.split')}."
            )
    return with_listed_parts(listing, tables, options.columns)


def _placed(pairing: Pairing, tables: Sequence[Path], options: SourceOptions) -> Listing:
    """An example for each frontal radiograph, with what its folders say of it."""
    paths = list(dict.fromkeys(image.folders for image in pairing.radiographs))
    places = layouts.read_places(paths, options.layout)
    strays = _outside_parts(pairing.radiographs, places)
    stray_folders = {image.folders for image in strays}
    images = [image for image in pairing.radiographs if image.folders not in stray_folders]

    examples = []
    for image in images:
        place = places[image.folders]
        if not place.label:
            raise _no_class_error(image, tables)
        label = " ".join(place.label.split())
        masks = pairing.masks.get(image.path, {})
        examples.append(
            Example(image.path, label, place.patient, place.part, masks, site=place.site)
        )

    first = images[0].folders
    reading = [f"The folders are read as {layouts.describe(first, places[first])}."]
    if pairing.masks:
        reading.append(f"{len(pairing.masks)} images have masks beside them.")
    if strays:
        reading.append(f"In no part, and left out: {some_of(map('/'.join, stray_folders))}.")
    left_out = [LeftOut(image.path, "outside the folders of the split") for image in strays]
    listing = Listing(examples, left_out=left_out, reading=reading)
    views = [view_in_path(image.folders, image.stem) for image in images]
    return without_laterals(listing, views, options)


def _with_orphaned_masks(listing: Listing, masks: Mapping[str, Mapping[str, str]]) -> Listing:
    """Accounts for the masks of the images that were left out."""
    kept = {example.path for example in listing.examples}
    orphans = [
        LeftOut(mask, "mask of an image that is left out", path)
        for path, own_masks in masks.items()
        if path not in kept
        for mask in own_masks.values()
    ]
    return listing.revised(listing.examples, orphans)


def _with_labels(listing: Listing, options: SourceOptions) -> Listing:
    """A folder's name is a class, unless the user says that it lists findings."""
    if options.labels != "findings":
        return with_classes(listing, options.relabel)
    labels, _ = labels_of_cells([example.label for example in listing.examples], options.blank)
    examples = [
        dataclasses.replace(example, label=label)
        for example, label in zip(listing.examples, labels, strict=True)
    ]
    return with_findings(listing.revised(examples), options)


def read_folder(root: Path, options: SourceOptions = DEFAULT_OPTIONS) -> Listing:
    """Lists a tree of class folders, and accounts for every other file in it."""
    contents = walk(root)
    repeated = _nested_copies(contents.images)
    copies = [image for image in contents.images if image in repeated]
    pairing = pair_masks([image for image in contents.images if image not in repeated])
    if not pairing.radiographs:
        raise UserError(f"{root} holds no images. It needs one folder of images for each class.")
    tables = _tables_above(root, pairing.radiographs)

    listing = _placed(pairing, tables, options)
    listing = _with_labels(listing, options)
    listing = _with_split_beside(listing, tables, options)
    listing = with_patients_from_folders(listing)
    listing = with_kermany_patients(listing)
    listing = _with_orphaned_masks(listing, pairing.masks)
    left_out = [LeftOut(image.path, "second copy of the set") for image in copies]
    return listing.revised(listing.examples, contents.left_out + pairing.left_out + left_out)
