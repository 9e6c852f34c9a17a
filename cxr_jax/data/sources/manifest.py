"""Manifests: tables with a row for each image."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from cxr_jax.data.examples import MASK_COLUMNS, Example, LeftOut, label_key
from cxr_jax.data.sources import findings, patients
from cxr_jax.data.sources.columns import find_column, read_manifest_table
from cxr_jax.data.sources.label_columns import read_labels
from cxr_jax.data.sources.labels import with_classes
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.locating import locate
from cxr_jax.data.sources.options import DEFAULT_OPTIONS, flag
from cxr_jax.data.sources.part_lists import with_listed_parts
from cxr_jax.data.sources.parts import latest, parts_of_folders
from cxr_jax.data.sources.split_columns import find_split_columns, marking_columns, read_parts
from cxr_jax.data.sources.tables import Table, column_key
from cxr_jax.data.sources.views import holds_views, view_in_path, without_laterals
from cxr_jax.data.sources.walking import without_suffix
from cxr_jax.data.sources.words import is_missing, shared_depth
from cxr_jax.errors import UserError
from cxr_jax.files import absolute
from cxr_jax.settings import SourceOptions

_MOST_IMAGES_OF_A_STUDY = 10  # on average; a column with fewer values names research studies


def base_folder(manifest: Path, options: SourceOptions) -> Path:
    """Where a manifest's relative paths start."""
    if not options.root:
        return manifest.parent
    root = absolute(options.root)
    if not root.is_dir():
        raise UserError(f"data.root names {root}, which is not a folder. Correct it.")
    return root


def image_paths(table: Table, options: SourceOptions) -> tuple[str, list[str], str]:
    """The column of the paths, each row's file, and a sentence on how they were found."""
    name = find_column(table, "path", options.columns.path)
    cells = table.cells(name)
    if "" in cells:
        where = table.where(cells.index(""), name)
        raise UserError(f"{where}: the cell is empty. Fill it in or remove the row.")
    paths, sentence = locate(cells, [base_folder(table.path, options)])
    return name, paths, sentence


def _mask_paths(table: Table, options: SourceOptions) -> dict[str, list[str]]:
    """Each mask column, with files in place of its cells."""
    bases = [base_folder(table.path, options), table.path.parent]
    columns = {}
    for name in MASK_COLUMNS:
        if name in table.columns:
            cells = ["" if is_missing(cell) else cell for cell in table.columns[name]]
            columns[name], _ = locate(cells, bases, masks=True)
    return columns


def _other_roles(table: Table, options: SourceOptions) -> dict[str, str]:
    """The columns of patient, site, study and view. Each is empty where there is none."""
    names = {
        role: find_column(table, role, getattr(options.columns, role))
        for role in ("patient", "site", "study", "view")
    }
    if not names["view"] and options.columns.view:
        holding = (name for name, cells in table.columns.items() if holds_views(cells))
        names["view"] = next(holding, "")
    studies = table.cells(names["study"])
    filled = [study for study in studies if not is_missing(study)]
    is_guess = options.columns.study == "study"
    if is_guess and len(filled) > _MOST_IMAGES_OF_A_STUDY * len(set(filled)):
        names["study"] = ""
    return names


def _merged_label(rows: Sequence[Example], lists_findings: bool) -> str:
    if lists_findings:
        return findings.union(row.label for row in rows)
    labels = list({label_key(row.label): row.label for row in rows}.values())
    if len(labels) > 1:
        raise UserError(
            f"{rows[-1].where}: the image has several labels ({', '.join(labels)}). If they are "
            f"findings, give {flag('labels', 'findings')}, or {flag('columns.label', labels[0])} "
            "to tell one from all else. If they are classes, keep one for each image."
        )
    return rows[0].label


def _merged(rows: Sequence[Example], lists_findings: bool) -> Example:
    """One example for the rows of one image. It keeps the metadata on which they agree."""
    first = rows[0]
    label = _merged_label(rows, lists_findings)
    people = {row.person for row in rows if row.person}
    if len(people) > 1:
        raise UserError(
            f"{rows[-1].where}: {first.path} is listed under two patients. Correct the rows."
        )
    site, patient = people.pop() if people else (first.site, "")
    metadata = {}
    for name in first.metadata:
        values = {row.metadata[name] for row in rows} - {""}
        metadata[name] = values.pop() if len(values) == 1 else ""
    part = latest(row.part for row in rows)
    return dataclasses.replace(
        first, label=label, patient=patient, site=site, part=part, metadata=metadata
    )


def _one_example_an_image(listing: Listing) -> Listing:
    """Joins the rows of one image, as a table with a row for each box has."""
    rows_of_image: dict[str, list[Example]] = {}
    for example in listing.examples:
        rows_of_image.setdefault(example.path, []).append(example)
    examples = [
        rows[0] if len(rows) == 1 else _merged(rows, listing.lists_findings)
        for rows in rows_of_image.values()
    ]
    left_out = [
        LeftOut(row.path, "further row of a listed image", row.where)
        for rows in rows_of_image.values()
        for row in rows[1:]
    ]
    return listing.revised(examples, left_out)


def _with_parts_from_paths(listing: Listing) -> Listing:
    """Takes up a split that shows only in the paths, as in train/1.png and test/2.png."""
    parents = [example.path.rpartition(os.sep)[0] for example in listing.examples]
    folders = {parent: tuple(parent.split(os.sep)) for parent in set(parents)}  # noqa: PTH206
    depth = shared_depth(folders.values())
    found = parts_of_folders({names[depth:] for names in folders.values()})
    parts = [found[folders[parent][depth:]][0] for parent in parents]
    if latest(parts) in ("", "train"):
        return listing
    if "" in parts:
        raise UserError(
            f"{listing.examples[parts.index('')].where}: the image is in no train, validation or "
            f"test folder, but others are. Add a column 'split', or give {flag('columns.split')} "
            "if those folders are not your split."
        )
    examples = [
        dataclasses.replace(example, part=part)
        for example, part in zip(listing.examples, parts, strict=True)
    ]
    sentence = f"The parts come from the images' folders; {flag('columns.split')} ignores them."
    return listing.revised(examples, reading=[sentence])


def _read_rows(manifest: Path, options: SourceOptions) -> Listing:
    """An example for each row that has a frontal view, with its label not yet renamed."""
    table = read_manifest_table(manifest, options.columns)
    path_name, paths, how_found = image_paths(table, options)
    roles = {"path": path_name, **_other_roles(table, options)}
    named = [*roles.values(), *MASK_COLUMNS, column_key(options.columns.split)]
    labels = read_labels(table, paths, [*named, *marking_columns(table)], options)
    taken = [*roles.values(), *labels.columns]
    split_names = find_split_columns(table, options.columns.split, taken)
    no_labels = set(filter(is_missing, set(labels.cells)))
    labelled_rows = [row for row, label in enumerate(labels.cells) if label not in no_labels]
    parts = read_parts(table, split_names, labelled_rows)

    used_up = {path_name, *labels.columns, roles["patient"], *split_names}
    columns = table.columns | _mask_paths(table, options)
    metadata = {name: cells for name, cells in columns.items() if name not in used_up}
    patient_ids, sites, studies = (
        table.cells(roles[role]) for role in ("patient", "site", "study")
    )
    examples = [
        Example(
            path=paths[row],
            label=labels.cells[row],
            patient=patient_ids[row],
            part=parts[row],
            metadata={name: cells[row] for name, cells in metadata.items()},
            where=table.where(row, path_name),
            site=sites[row],
            study=studies[row],
        )
        for row in range(len(paths))
    ]

    stated = {"path": path_name, "label": labels.column, **roles}
    uses = [f"{name!r} as the {role}" for role, name in stated.items() if name]
    uses += [f"{name!r} as the split" for name in split_names]
    sentences = [f"The columns are read with {', '.join(uses)}.", how_found, *labels.sentences]
    listing = Listing(
        examples,
        reading=list(filter(None, sentences)),
        lists_findings=labels.lists_findings,
        picked_finding=labels.picked_finding,
    )
    views = table.cells(roles["view"])
    if options.columns.view and not roles["view"]:
        endings = (path.rsplit(os.sep, 2) for path in paths)
        views = [view_in_path([folder], without_suffix(name)) for *_, folder, name in endings]
    return without_laterals(listing, views, options)


def read_manifest(manifest: Path, options: SourceOptions = DEFAULT_OPTIONS) -> Listing:
    """Lists a manifest's images, and accounts for every other row of it."""
    listing = _read_rows(manifest, options)
    if listing.lists_findings:
        listing = findings.with_findings(listing, options)
    else:
        listing = with_classes(listing, options.relabel)
    listing = patients.without_placeholders(listing)
    if options.columns.patient:
        listing = patients.with_patients_from_folders(listing)
    examples = patients.with_distinct_studies(patients.with_settled_sites(listing.examples))
    listing = _one_example_an_image(listing.revised(examples))

    if options.columns.split and not any(example.part for example in listing.examples):
        # Tables beside a manifest are other manifests, so only plain lists count here.
        folders = [manifest.parent, base_folder(manifest, options)]
        text_files = {path for folder in folders for path in folder.glob("[!.]*.txt")}
        listing = with_listed_parts(listing, text_files - {manifest}, options.columns)
    if options.columns.split and not any(example.part for example in listing.examples):
        listing = _with_parts_from_paths(listing)
    return listing


def manifest_paths(manifest: Path, options: SourceOptions = DEFAULT_OPTIONS) -> list[str]:
    """The images that a manifest lists, each once. It needs no labels."""
    _, paths, _ = image_paths(read_manifest_table(manifest, options.columns), options)
    return list(dict.fromkeys(paths))


def read_masks(
    manifest: Path, options: SourceOptions = DEFAULT_OPTIONS
) -> dict[str, dict[str, str]]:
    """For each image of a manifest, its masks by column. It needs no labels."""
    table = read_manifest_table(absolute(manifest), options.columns)
    _, paths, _ = image_paths(table, options)
    masks: dict[str, dict[str, str]] = {path: {} for path in paths}
    for name, cells in _mask_paths(table, options).items():
        for path, mask in zip(paths, cells, strict=True):
            if mask:
                masks[path][name] = mask
    return masks
