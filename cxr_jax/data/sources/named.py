"""The sets that have names: the public ones behind the papers, and the phantoms."""

import csv
import dataclasses
import hashlib
import io
from collections.abc import Callable, Mapping
from pathlib import Path

from cxr_jax.data.examples import Example, class_counts
from cxr_jax.data.sources.archives import WrongContent
from cxr_jax.data.sources.cached import whole_folder
from cxr_jax.data.sources.folders import read_folder
from cxr_jax.data.sources.labels import with_classes
from cxr_jax.data.sources.listing import SYNTHETIC, Listing
from cxr_jax.data.sources.local import read_local_copy
from cxr_jax.data.sources.manifest import read_manifest
from cxr_jax.data.sources.options import DEFAULT_OPTIONS
from cxr_jax.data.sources.published import identify
from cxr_jax.data.sources.remotes import Remote, fetch
from cxr_jax.data.sources.tables import read_text
from cxr_jax.data.sources.walking import image_files
from cxr_jax.errors import Unavailable, UserError
from cxr_jax.files import cache_folder
from cxr_jax.settings import SourceOptions

_OZTURK_COMMIT = "ee3e2cffc0824711bed675275506b26f19be7198"
_COHEN = "ieee8023/covid-chestxray-dataset"
_COHEN_COMMIT = "6a4242344473ccb5ed0d2148d8c7bfb1691e4ed8"
REMOTES = {
    "ozturk": Remote(
        f"https://github.com/muhammedtalo/COVID-19/archive/{_OZTURK_COMMIT}.zip",
        f"COVID-19-{_OZTURK_COMMIT}.zip",
        "X-Ray Image DataSet",
    ),
    "cohen": Remote(
        f"https://github.com/{_COHEN}/archive/{_COHEN_COMMIT}.zip",
        f"covid-chestxray-dataset-{_COHEN_COMMIT}.zip",
        "images",
    ),
    "cohen_metadata": Remote(
        f"https://raw.githubusercontent.com/{_COHEN}/{_COHEN_COMMIT}/metadata.csv",
        "cohen_metadata.csv",
    ),
    "kermany": Remote(
        "https://data.mendeley.com/public-files/datasets/rscbjbr9sj/files/"
        "f12eaf6d-6023-432f-acc9-80c9d7393433/file_downloaded",
        "ChestXRay2017.zip",
        "train",
    ),
}
COUNTS = {
    "d1": {"Covid-19": 125, "No_findings": 500, "Pneumonia": 500},
    "d2": {"Covid": 320, "Normal": 445, "Pneumonia_bacterial": 449, "Pneumonia_viral": 424},
    "kermany": {"Normal": 1349, "Pneumonia_bacterial": 2538, "Pneumonia_viral": 1345},
}
_COHEN_COLUMNS = ("filename", "patientid", "finding", "view")
_FRONTAL_VIEWS = ("PA", "AP", "AP Supine", "AP semi erect", "AP Erect")


def _checked(name: str, examples: list[Example]) -> list[Example]:
    if class_counts(examples) != COUNTS[name]:
        raise WrongContent(f"it holds {class_counts(examples)} instead of {COUNTS[name]}")
    return examples


def _read_cohen_rows(path: Path) -> dict[str, dict[str, str]]:
    try:
        rows = list(csv.DictReader(io.StringIO(read_text(path), newline="")))
    except (UserError, csv.Error) as error:
        raise WrongContent("it is not a table of text") from error
    if not rows or any(row.get(name) is None for row in rows for name in _COHEN_COLUMNS):
        raise WrongContent(f"it is not a whole table with the columns {', '.join(_COHEN_COLUMNS)}")
    return {row["filename"]: row for row in rows}


def _cohen_rows(root: str) -> dict[str, dict[str, str]]:
    return _read_cohen_rows(fetch(REMOTES["cohen_metadata"], root, _read_cohen_rows))


def _from_cohen(path: Path, label: str, row: Mapping[str, str] | None) -> Example:
    patient = f"cohen-{row['patientid']}" if row else ""
    return Example(str(path), label, patient, metadata={"source": "cohen"}, site="cohen")


def _read_ozturk(folder: Path) -> list[Example]:
    return _checked("d1", read_folder(folder).examples)


def _d1(root: str) -> list[Example]:
    folder = fetch(REMOTES["ozturk"], root, _read_ozturk)
    rows = _cohen_rows(root)
    examples = []
    for example in _read_ozturk(folder):
        path = Path(example.path)
        if example.label == "Covid-19":
            examples.append(_from_cohen(path, example.label, rows.get(path.name)))
        else:
            examples.append(identify(example))
    return examples


def _kermany_example(path: Path) -> Example:
    """Only the file's name tells a viral pneumonia from a bacterial one."""
    if "virus" in path.name.casefold():
        label = "Pneumonia_viral"
    elif "bacteria" in path.name.casefold():
        label = "Pneumonia_bacterial"
    else:
        label = "Normal" if path.parent.name.casefold() == "normal" else path.parent.name
    return identify(Example(str(path), label))


def _read_kermany(folder: Path) -> list[Example]:
    return _checked("kermany", [_kermany_example(path) for path in image_files(folder)])


def _kermany(root: str) -> list[Example]:
    """Kermany's training images, from the user's own copy if there is one."""
    local = read_local_copy("kermany", DEFAULT_OPTIONS)
    if not local:
        return _read_kermany(fetch(REMOTES["kermany"], root, _read_kermany))
    examples = []
    for example in local.examples:
        if example.part != "test":
            is_named = example.label in COUNTS["kermany"]
            label = example.label if is_named else _kermany_example(Path(example.path)).label
            examples.append(dataclasses.replace(example, label=label, part=""))
    return examples


def _covid(root: str) -> list[Example]:
    names = [
        (name, row)
        for name, row in _cohen_rows(root).items()
        if row["finding"] in ("COVID-19", "Pneumonia/Viral/COVID-19")
        and row["view"] in _FRONTAL_VIEWS
        and row.get("modality", "X-ray") == "X-ray"
    ]

    def read(folder: Path) -> list[Example]:
        present = [(folder / name, row) for name, row in names if (folder / name).is_file()]
        if len(present) < COUNTS["d2"]["Covid"]:
            raise WrongContent(f"it holds only {len(present)} frontal COVID-19 images")
        return [_from_cohen(path, "Covid", row) for path, row in present]

    return read(fetch(REMOTES["cohen"], root, read))


def _draw(examples: list[Example], counts: Mapping[str, int]) -> list[Example]:
    """A fixed draw. Ordering by a hash of the name keeps it the same under any library version."""
    shuffled = sorted(examples, key=lambda e: hashlib.sha256(Path(e.path).name.encode()).digest())
    drawn = []
    for label, count in counts.items():
        pool = [example for example in shuffled if example.label == label]
        if len(pool) < count:
            raise Unavailable(f"Its sources hold {len(pool)} {label} images; {count} are needed.")
        drawn += pool[:count]
    return drawn


def _d2(root: str) -> list[Example]:
    return _draw(_covid(root) + _kermany(root), COUNTS["d2"])


def _d3(root: str) -> list[Example]:
    local = read_local_copy("d1", DEFAULT_OPTIONS)
    d1 = local.examples if local else _d1(root)
    healthy = [dataclasses.replace(e, part="") for e in d1 if e.label == "No_findings"]
    if not healthy:
        raise Unavailable("The local copy of d1 has no class No_findings.")
    return _d2(root) + healthy


def _covid_healthy(root: str) -> list[Example]:
    covid = _covid(root)
    healthy = _draw(_kermany(root), {"Normal": len(covid)})
    return covid + [dataclasses.replace(example, label="Healthy") for example in healthy]


def _phantoms(root: str) -> list[Example]:
    from cxr_jax.data.sources import phantom  # it brings NumPy and Pillow

    folder = whole_folder(cache_folder("phantom") / f"v{phantom.VERSION}", phantom.write_phantoms)
    return read_manifest(folder / "manifest.csv").examples


_REBUILT = "rebuilt from the paper's sources, not its own images"
# Each set's examples given `data.root`, and how they relate to the published set.
NAMED_SETS: dict[str, tuple[Callable[[str], list[Example]], str]] = {
    "d1": (_d1, "the paper's own set"),
    "d2": (_d2, _REBUILT),
    "d3": (_d3, _REBUILT),
    "covid_healthy": (_covid_healthy, _REBUILT),
    "kermany": (_kermany, "the training folder of Kermany et al.'s own set"),
    "phantom": (_phantoms, SYNTHETIC),
}
NAMES = tuple(NAMED_SETS)


def read_named_set(name: str, options: SourceOptions) -> Listing:
    """Lists the user's own copy of a named set, or else the one in the cache, fetching it first."""
    if local := read_local_copy(name, options):
        return local
    build, origin = NAMED_SETS[name]
    try:
        examples = build(options.root)
    except Unavailable as error:
        raise Unavailable(
            f"The data set {name} cannot be had. {error} To supply the whole set, set CXR_JAX_DATA "
            f"to a folder that holds the manifest {name}.csv, or {name}/ with one folder for each "
            "class."
        ) from error
    listing = Listing(examples, origin, reading=[f"The named set {name} is used: {origin}."])
    return with_classes(listing, options.relabel)
