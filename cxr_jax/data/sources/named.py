"""The public sets behind the papers: where they come from, and who each image shows."""

import csv
import dataclasses
import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from cxr_jax.data.examples import Example, class_counts
from cxr_jax.data.sources.download import fetch_archive, fetch_file
from cxr_jax.data.sources.folders import image_files, read_class_folders
from cxr_jax.errors import Unavailable

_OZTURK = "muhammedtalo/COVID-19"
_COHEN, _COHEN_COMMIT = (
    "ieee8023/covid-chestxray-dataset",
    "6a4242344473ccb5ed0d2148d8c7bfb1691e4ed8",
)
URLS = {
    "ozturk": f"https://github.com/{_OZTURK}/archive/ee3e2cffc0824711bed675275506b26f19be7198.zip",
    "cohen": f"https://github.com/{_COHEN}/archive/{_COHEN_COMMIT}.zip",
    "cohen_metadata": f"https://raw.githubusercontent.com/{_COHEN}/{_COHEN_COMMIT}/metadata.csv",
    "kermany": "https://data.mendeley.com/public-files/datasets/rscbjbr9sj/files/"
    "f12eaf6d-6023-432f-acc9-80c9d7393433/file_downloaded",
}
COUNTS = {
    "d1": {"Covid-19": 125, "No_findings": 500, "Pneumonia": 500},
    "d2": {"Covid": 320, "Normal": 445, "Pneumonia_bacterial": 449, "Pneumonia_viral": 424},
    "kermany": {"Normal": 1349, "Pneumonia_bacterial": 2538, "Pneumonia_viral": 1345},
}
_FRONTAL_VIEWS = ("PA", "AP", "AP Supine", "AP semi erect", "AP Erect")


def identify(example: Example) -> Example:
    """Fills in the patient and the source where a public set's file name gives them."""
    name = Path(example.path).name
    if match := re.fullmatch(r"(\d{8})_\d{3}\.\w+", name):
        source, patient = "nih", str(int(match[1]))
    # A number that is both bacterial and viral may be two children; taking it for one is safe.
    elif match := re.match(r"person\d+(?=_)|(NORMAL2-)?IM-\d+(?=-)", name):
        source, patient = "kermany", match[0]
    else:
        return example
    return dataclasses.replace(example, patient=f"{source}-{patient}", metadata={"source": source})


def _cohen_rows() -> dict[str, dict[str, str]]:
    with fetch_file(URLS["cohen_metadata"]).open(encoding="utf-8-sig", newline="") as stream:
        reader = csv.DictReader(stream)
        if not {"filename", "patientid", "finding", "view"} <= set(reader.fieldnames or ()):
            raise Unavailable(f"{URLS['cohen_metadata']} lacks the expected columns.")
        return {row["filename"]: row for row in reader}


def _from_cohen(path: Path, label: str, row: Mapping[str, str] | None) -> Example:
    return Example(
        str(path), label, f"cohen-{row['patientid']}" if row else "", metadata={"source": "cohen"}
    )


def _checked(name: str, examples: list[Example]) -> list[Example]:
    if class_counts(examples) != COUNTS[name]:
        raise Unavailable(f"The download holds {class_counts(examples)} instead of {COUNTS[name]}.")
    return examples


def _d1() -> list[Example]:
    examples = _checked(
        "d1", read_class_folders(fetch_archive(URLS["ozturk"], "X-Ray Image DataSet"))
    )
    rows = _cohen_rows()
    return [
        _from_cohen(Path(e.path), e.label, rows.get(Path(e.path).name))
        if e.label == "Covid-19"
        else identify(e)
        for e in examples
    ]


def _kermany() -> list[Example]:
    def label(path: Path) -> str:
        if path.parent.name == "NORMAL":
            return "Normal"
        return "Pneumonia_viral" if "virus" in path.name else "Pneumonia_bacterial"

    paths = image_files(fetch_archive(URLS["kermany"], "train"))
    return _checked("kermany", [identify(Example(str(path), label(path))) for path in paths])


def _covid() -> list[Example]:
    folder = fetch_archive(URLS["cohen"], "images")
    return [
        _from_cohen(folder / name, "Covid", row)
        for name, row in _cohen_rows().items()
        if row["finding"] in ("COVID-19", "Pneumonia/Viral/COVID-19")
        and row["view"] in _FRONTAL_VIEWS
        and row.get("modality", "X-ray") == "X-ray"
        and (folder / name).is_file()
    ]


def _draw(examples: list[Example], counts: Mapping[str, int]) -> list[Example]:
    """A fixed draw. Ordering by a hash of the name keeps it the same under any library version."""
    shuffled = sorted(examples, key=lambda e: hashlib.sha256(Path(e.path).name.encode()).digest())
    drawn = []
    for label, count in counts.items():
        pool = [e for e in shuffled if e.label == label]
        if len(pool) < count:
            raise Unavailable(f"The download holds {len(pool)} {label} images; {count} are needed.")
        drawn += pool[:count]
    return drawn


def _d2() -> list[Example]:
    return _draw(_covid() + _kermany(), COUNTS["d2"])


def _d3() -> list[Example]:
    return _d2() + [e for e in _d1() if e.label == "No_findings"]


def _covid_healthy() -> list[Example]:
    covid = _covid()
    healthy = _draw(_kermany(), {"Normal": len(covid)})
    return covid + [dataclasses.replace(e, label="Healthy") for e in healthy]


_REBUILT = "rebuilt from the paper's sources, not its own images"
NAMED_SETS: dict[str, tuple[Callable[[], list[Example]], str]] = {
    "d1": (_d1, "the paper's own set"),
    "d2": (_d2, _REBUILT),
    "d3": (_d3, _REBUILT),
    "covid_healthy": (_covid_healthy, _REBUILT),
    "kermany": (_kermany, "the training folder of Kermany et al.'s own set"),
}


def download_set(name: str) -> tuple[list[Example], str]:
    """The set's examples, and a phrase that says how they relate to the published set."""
    build, origin = NAMED_SETS[name]
    try:
        return build(), origin
    except Unavailable as error:
        raise Unavailable(
            f"The data set {name} cannot be had. {error} To supply it, set CXR_JAX_DATA to a folder "
            f"that holds the manifest {name}.csv, or {name}/ with one folder for each class."
        ) from error
