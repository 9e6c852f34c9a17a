"""What a DICOM header says: the kind of object, and the few fields that may leave it."""

import datetime
import re

from pydicom import Dataset, uid
from pydicom.multival import MultiValue

from cxr_jax.data.examples import Header
from cxr_jax.errors import NotARadiograph

_RADIOGRAPH_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
)
# Terms for Modality, from PS3.3 C.7.3.1.1.1. Radiographs also come under terms that are not in
# the standard, so it is the other kinds that are listed.
_NOT_IMAGES = frozenset(
    "ANN ASMT AU DOC ECG EEG EMG EOG EPS FID HD KO M3D PLAN PR REG RESP RTDOSE RTPLAN RTRECORD "  # noqa: SIM905
    "RTSTRUCT RWV SEG SR".split()
)
_OTHER_IMAGING = frozenset(
    "BDUS BI BMD CFM CT DG DMS ES GM IO IVOCT IVUS LS MG MR NM OCT OP OPM OPT PA PT PX RF "  # noqa: SIM905
    "RTIMAGE SM TG US XA XC".split()
)
# Terms for Conversion Type, from PS3.3 C.8.6.1: scanned document, drawing and synthetic image.
_DOCUMENT_CONVERSIONS = ("SD", "DRW", "SYN")
# The standard has no term for a dose screen. Makers name it in Image Type or Series Description.
_SCREEN_WORDS = re.compile(
    r"SCREEN.?SAVE|(?<!LOW.)\bDOSE|\b(EXAM|PATIENT).PROTOCOL|\bREPORT\b", re.IGNORECASE
)
# From PS3.16 CID 4010, each under its SNOMED CT code and its older SNOMED RT code.
_VIEW_OF_CODE = {
    **dict.fromkeys(("399348003", "R-10206"), "AP"),
    **dict.fromkeys(("272479007", "R-40888"), "PA"),
    **dict.fromkeys(("399173006", "R-10236"), "LL"),
    **dict.fromkeys(("399198007", "R-10232"), "RL"),
    **dict.fromkeys(("399067008", "R-102CD"), "LATERAL"),
}
_SEX_OF_TERM = {"F": "F", "FEMALE": "F", "M": "M", "MALE": "M", "O": "O"}
_AGE = re.compile(r"(\d{1,3}) ?([DWMY]?)")  # some writers leave out the unit
_DAYS_IN = {"D": 1, "W": 7, "M": 365.25 / 12, "Y": 365.25}
_OLDEST = 115  # larger ages are slips or placeholders
_LAST_PLACEHOLDER_DATE = datetime.date(1901, 1, 1)  # anonymisers write this date, or an earlier one


def read_header(dataset: Dataset) -> Header:
    """The patient, issuer, study, view, age and sex."""
    return Header(
        patient=text(dataset, "PatientID"),
        issuer=text(dataset, "IssuerOfPatientID"),
        study=text(dataset, "StudyInstanceUID"),
        view=text(dataset, "ViewPosition") or _coded_view(dataset),
        age=_age(dataset),
        sex=_SEX_OF_TERM.get(text(dataset, "PatientSex").upper(), ""),
    )


def text(dataset: Dataset, keyword: str) -> str:
    """An attribute as it is written, or "" if it is absent or empty."""
    value = dataset.get(keyword) or ""
    if isinstance(value, MultiValue):
        value = "\\".join(map(str, value))
    return str(value).strip()


def _stated_years(dataset: Dataset) -> float:
    stated = _AGE.fullmatch(text(dataset, "PatientAge").upper())
    if not stated:
        return 0
    return int(stated[1]) * _DAYS_IN[stated[2] or "Y"] / _DAYS_IN["Y"]


def _years_from_dates(dataset: Dataset) -> float:
    try:
        born = datetime.date.fromisoformat(text(dataset, "PatientBirthDate"))
        taken = datetime.date.fromisoformat(text(dataset, "StudyDate"))
    except ValueError:
        return 0
    if born <= _LAST_PLACEHOLDER_DATE:
        return 0
    whole_years = taken.year - born.year - ((taken.month, taken.day) < (born.month, born.day))
    return whole_years or (taken - born).days / _DAYS_IN["Y"]


def _age(dataset: Dataset) -> str:
    """Whole years, or a fraction of the first. An age of zero is an anonymiser's placeholder."""
    years = _stated_years(dataset) or _years_from_dates(dataset)
    if not 0 < years <= _OLDEST:
        return ""
    return f"{years:.2f}" if years < 1 else str(int(round(years, 6)))


def _coded_view(dataset: Dataset) -> str:
    if not dataset.get("ViewCodeSequence"):
        return ""
    code = dataset.ViewCodeSequence[0]
    return _VIEW_OF_CODE.get(text(code, "CodeValue")) or text(code, "CodeMeaning")


def check_kind(dataset: Dataset) -> None:
    """Raises `NotARadiograph` unless the object may be a radiograph that is meant for viewing."""
    if reason := _other_kind(dataset):
        raise NotARadiograph(f"is not a radiograph for viewing ({reason})", reason)


def _other_kind(dataset: Dataset) -> str | None:
    sop_class = uid.UID(
        text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
    )
    is_standard = "Storage" in sop_class.keyword  # A private or damaged class has no keyword.
    is_capture = "SecondaryCapture" in sop_class.keyword
    modality = text(dataset, "Modality").upper()

    if modality in _NOT_IMAGES or (is_standard and "Image" not in sop_class.keyword):
        return "report or other non-image object"
    if sop_class.is_private and modality and "Rows" not in dataset:
        return "report or other non-image object"
    if modality in _OTHER_IMAGING:
        return "another kind of imaging"
    intent = text(dataset, "PresentationIntentType").upper()
    if intent == "FOR PROCESSING" or sop_class == uid.DigitalXRayImageStorageForProcessing:
        return "raw image for processing"
    if is_standard and not is_capture and sop_class not in _RADIOGRAPH_CLASSES:
        return "another kind of imaging"
    if _is_screen_or_document(dataset, is_capture):
        return "dose screen or document"
    return None


def _is_screen_or_document(dataset: Dataset, is_capture: bool) -> bool:
    if _SCREEN_WORDS.search(text(dataset, "ImageType")):
        return True
    if not is_capture or text(dataset, "ViewPosition"):
        return False
    if text(dataset, "ConversionType") in _DOCUMENT_CONVERSIONS:
        return True
    return bool(_SCREEN_WORDS.search(text(dataset, "SeriesDescription")))
