import traceback

import pytest
from pydicom import uid

from cxr_jax.data.decode import decode
from cxr_jax.data.examples import Header
from cxr_jax.errors import BadImage, NotARadiograph
from tests.data.writers import dicom, item, save, scaled

CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}


def test_few_fields_leave_the_header(tmp_path):
    tags = {"PatientID": "7", "IssuerOfPatientID": "North", "StudyInstanceUID": "1.2.3"}
    path = save(dicom(scaled(12), PatientName="Doe^Jo", ViewPosition="PA", **tags), tmp_path / "x")
    assert decode(path).header == Header("7", "North", "1.2.3", "PA")


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
@pytest.mark.parametrize(
    ("stated", "born", "age"),
    [
        ("058Y", "19000101", "58"),
        ("51", "", "51"),
        ("006M", "", "0.50"),
        ("024M", "", "2"),
        ("", "19600302", "59"),
        ("000Y", "19600301", "60"),
        ("412Y", "", ""),
        ("", "19010101", ""),
        ("", "20210101", ""),
        ("old", "1960", ""),
    ],
)
def test_age_and_sex(tmp_path, stated, born, age):
    tags = {"PatientAge": stated, "PatientBirthDate": born, "StudyDate": "20200301"}
    header = decode(save(dicom(scaled(12), PatientSex="F", **tags), tmp_path / "x")).header
    assert (header.age, header.sex) == (age, "F")


@pytest.mark.parametrize(("code", "view"), [("399173006", "LL"), ("R-10206", "AP"), ("1", "axial")])
def test_a_coded_view(tmp_path, code, view):
    dataset = dicom(scaled(12), ViewCodeSequence=[item(CodeValue=code, CodeMeaning="axial")])
    assert decode(save(dataset, tmp_path / "x")).header.view == view


@pytest.mark.parametrize(
    "sop_class",
    [
        uid.BasicTextSRStorage,
        uid.XRayRadiationDoseSRStorage,
        uid.GrayscaleSoftcopyPresentationStateStorage,
        uid.EncapsulatedPDFStorage,
        uid.KeyObjectSelectionDocumentStorage,
        uid.MediaStorageDirectoryStorage,
    ],
)
def test_objects_with_no_image_are_not_radiographs(tmp_path, sop_class):
    dataset = dicom(scaled(12), SOPClassUID=sop_class)
    del dataset.PixelData, dataset.Rows, dataset.Columns
    with pytest.raises(NotARadiograph, match=str(tmp_path)) as caught:
        decode(save(dataset, tmp_path / "x"))
    assert caught.value.reason == "report or other non-image object"


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw"),
        ({"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, "raw"),
        ({"SOPClassUID": uid.CTImageStorage}, "another kind"),
        ({"SOPClassUID": uid.EnhancedMRImageStorage, "NumberOfFrames": 9}, "another kind"),
        ({**CAPTURE, "Modality": "CT"}, "another kind"),
        ({**CAPTURE, "ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, "dose screen"),
        ({**CAPTURE, "Modality": "DX", "SeriesDescription": "Dose Report"}, "dose screen"),
        ({**CAPTURE, "ConversionType": "SD"}, "document"),
    ],
)
def test_other_images_are_not_radiographs(tmp_path, tags, reason):
    with pytest.raises(NotARadiograph) as caught:
        decode(save(dicom(scaled(12), **tags), tmp_path / "x"))
    assert reason in caught.value.reason


@pytest.mark.parametrize(
    "tags",
    [
        {"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR"},
        {"SOPClassUID": "1.2.3.4", "Modality": "DR"},
        {**CAPTURE, "Modality": "CR", "ConversionType": "WSD"},
        {**CAPTURE, "Modality": "OT", "ConversionType": "DF"},
        {**CAPTURE, "SeriesDescription": "Chest, low dose"},
    ],
)
def test_radiographs_in_other_classes_are_read(tmp_path, tags):
    assert decode(save(dicom(scaled(12), **tags), tmp_path / "x")).format == "DICOM"


@pytest.mark.filterwarnings("ignore")
def test_a_cut_radiograph_is_damaged_and_never_passed_over(tmp_path):
    path = save(dicom(scaled(12), Modality="DX"), tmp_path / "x")
    whole = path.read_bytes()
    for length in range(0, 700, 3):
        path.write_bytes(whole[:length])
        with pytest.raises(BadImage) as caught:
            decode(path)
        assert not isinstance(caught.value, NotARadiograph), length


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("keyword", ["PhotometricInterpretation", "WindowCenter", "NumberOfFrames"])
def test_errors_quote_nothing_from_the_header(tmp_path, keyword):
    private = b"DOE^JO"
    path = save(dicom(scaled(12), **{keyword: "987654"}), tmp_path / "x")
    path.write_bytes(path.read_bytes().replace(b"987654", private))
    with pytest.raises(BadImage) as caught:
        decode(path)
    assert private.decode() not in "".join(traceback.format_exception(caught.value))
