"""Replicas of public sets, with the folders, file names and columns that they are published with."""

import shutil

import pytest

from tests.data.sources.trees import (
    assert_accounts_for,
    fields,
    listed,
    reasons,
    relative_paths,
    write_images,
    write_table,
)

NIH_HEADER = (
    "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position,"
    "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],"
)
NIH_LABELS = {
    "00000001_000.png": "Effusion",
    "00000001_001.png": "Effusion|Mass",
    "00000002_000.png": "No Finding",
    "00000003_000.png": "Mass",
}
CHEXPERT_HEADER = (
    "Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Enlarged Cardiomediastinum,Cardiomegaly,"
    "Lung Opacity,Lung Lesion,Edema,Consolidation,Pneumonia,Atelectasis,Pneumothorax,"
    "Pleural Effusion,Pleural Other,Fracture,Support Devices"
)
CHEXPERT_ROWS = [  # file, view, No Finding, Pleural Effusion
    ("train/patient00001/study1/view1_frontal.jpg", "Frontal,AP", "1.0", "0.0"),
    ("train/patient00001/study2/view1_frontal.jpg", "Frontal,PA", "", "1.0"),
    ("train/patient00001/study2/view2_lateral.jpg", "Lateral,", "", "1.0"),
    ("train/patient00002/study1/view1_frontal.jpg", "Frontal,AP", "", "-1.0"),
    ("train/patient00003/study1/view1_frontal.jpg", "Frontal,AP", "", ""),
    ("train/patient00004/study1/view1_frontal.jpg", "Frontal,LL", "", "1.0"),
    ("valid/patient64541/study1/view1_frontal.jpg", "Frontal,AP", "0.0", "1.0"),
    ("valid/patient64542/study1/view1_frontal.jpg", "Frontal,PA", "1.0", "0.0"),
]
EFFUSION = {"label": "Pleural Effusion"}
RSNA_IDS = ("0004cfab-14fd-4e49-80ba-63a80b6bddd6", "00436515-870c-4b36-a041-de91049b9ab4")
KERMANY_FILES = (
    "test/NORMAL/IM-0001-0001.jpeg",
    "test/PNEUMONIA/person100_bacteria_475.jpeg",
    "train/NORMAL/IM-0115-0001.jpeg",
    "train/NORMAL/NORMAL2-IM-0115-0001.jpeg",
    "train/PNEUMONIA/person9_bacteria_38.jpeg",
    "train/PNEUMONIA/person9_virus_39.jpeg",
)


@pytest.fixture(
    params=[("Data_Entry_2017_v2020.csv", "images"), ("Data_Entry_2017.csv", "images_00{}/images")]
)
def nih_table(tmp_path, request):
    table_name, folder = request.param
    write_images(tmp_path, *(f"{folder.format(name[7])}/{name}" for name in NIH_LABELS))
    write_table(tmp_path / "train_val_list.txt", *list(NIH_LABELS)[:3])
    write_table(tmp_path / "test_list.txt", "00000003_000.png")
    write_table(tmp_path / "BBox_List_2017.csv", "Image Index,Finding Label,Bbox [x,y,w,h],,,")
    rows = [
        f"{name},{label},0,{name[7]},58,M,PA,2682,2749,0.143,0.143,"
        for name, label in NIH_LABELS.items()
    ]
    return write_table(tmp_path / table_name, NIH_HEADER, *rows)


def test_nih(nih_table):
    listing = listed(nih_table.parent, {"label": "Effusion"})
    assert fields(listing, "label", "patient", "part") == [
        ("1", "1", "train"),
        ("1", "1", "train"),
        ("0", "2", "train"),
        ("0", "3", "test"),
    ]
    assert_accounts_for(listing, nih_table.parent, table=nih_table)
    assert listed(nih_table, {"label": "Effusion"}).examples == listing.examples


def test_nih_lists_findings(nih_table):
    listing = listed(nih_table.parent)
    assert listing.lists_findings
    assert fields(listing, "label") == list(NIH_LABELS.values())


def test_nih_sorted_into_classes_is_read_by_its_folders(tmp_path):
    write_table(tmp_path / "Data_Entry_2017.csv", NIH_HEADER)
    write_images(tmp_path, "healthy/00000002_000.png", "sick/00000001_000.png")
    assert fields(listed(tmp_path), "label") == ["healthy", "sick"]


@pytest.fixture
def chexpert(tmp_path):
    folder = write_images(tmp_path / "CheXpert-v1.0-small", *(row[0] for row in CHEXPERT_ROWS))
    for part in ("train", "valid"):
        rows = [
            f"{folder.name}/{path},Female,68,{view},{healthy},,,,,,,,,,{effusion},,,1.0"
            for path, view, healthy, effusion in CHEXPERT_ROWS
            if path.startswith(part)
        ]
        write_table(folder / f"{part}.csv", CHEXPERT_HEADER, *rows)
    return folder


def test_chexpert(chexpert):
    listing = listed(chexpert, EFFUSION)
    assert relative_paths(listing, chexpert) == [
        CHEXPERT_ROWS[row][0] for row in (0, 1, 4, 5, 6, 7)
    ]
    assert fields(listing, "label", "patient", "part") == [
        ("0", "patient00001", "train"),
        ("1", "patient00001", "train"),
        ("0", "patient00003", "train"),
        ("1", "patient00004", "train"),
        ("1", "patient64541", "validation"),
        ("0", "patient64542", "validation"),
    ]
    assert len(set(fields(listing, "study"))) == 6
    assert reasons(listing) == {"lateral view": 1, "uncertain label": 1}
    assert listed(chexpert.parent, EFFUSION).examples == listing.examples


@pytest.mark.parametrize("root", ["", ".", ".."])
def test_one_table_of_chexpert(chexpert, root):
    listing = listed(chexpert / "train.csv", EFFUSION, root=root and str(chexpert / root))
    assert relative_paths(listing, chexpert) == [CHEXPERT_ROWS[row][0] for row in (0, 1, 4, 5)]
    assert fields(listing, "part") == [""] * 4


def test_chexpert_with_a_policy_for_blank_and_uncertain_cells(chexpert):
    listing = listed(chexpert / "train.csv", EFFUSION, relabel="-1=1.0,=0.0")
    assert fields(listing, "label") == ["0", "1", "1", "0", "1"]


def test_a_column_that_only_marks_its_finding_has_one_negative_class(chexpert):
    listing = listed(chexpert, {"label": "No Finding"})
    assert fields(listing, "label") == ["1", "0", "0", "0", "0", "0", "1"]


def test_chexpert_lists_findings(chexpert):
    listing = listed(chexpert, relabel="Support Devices=")
    assert listing.lists_findings
    effusion = "Pleural Effusion"
    expected = ["No Finding", effusion, f"{effusion}?", "No Finding", effusion, effusion]
    assert fields(listing, "label") == [*expected, "No Finding"]
    assert set(listing.examples[0].metadata) == {"sex", "age", "frontal/lateral", "ap/pa"}


@pytest.fixture
def rsna(tmp_path):
    healthy, sick = RSNA_IDS
    write_images(tmp_path, *(f"stage_2_train_images/{name}.dcm" for name in RSNA_IDS))
    write_images(tmp_path, "stage_2_test_images/0000a175-0e68-4ca4-b1af-167204a7e0bc.dcm")
    write_table(
        tmp_path / "stage_2_train_labels.csv",
        "patientId,x,y,width,height,Target",
        f"{healthy},,,,,0",
        f"{sick},264.0,152.0,213.0,379.0,1",
        f"{sick},562.0,152.0,256.0,453.0,1",
    )
    write_table(
        tmp_path / "stage_2_detailed_class_info.csv",
        "patientId,class",
        f"{healthy},No Lung Opacity / Not Normal",
        *[f"{sick},Lung Opacity"] * 2,
    )
    return tmp_path


def test_rsna(rsna):
    listing = listed(rsna)
    assert relative_paths(listing, rsna) == [f"stage_2_train_images/{n}.dcm" for n in RSNA_IDS]
    assert fields(listing, "label", "part") == [("0", ""), ("1", "")]
    assert reasons(listing) == {
        "further row of a listed image": 1,
        "in no row of the table": 1,
        "not an image": 1,
    }
    by_table = listed(rsna / "stage_2_train_labels.csv", root=str(rsna / "stage_2_train_images"))
    assert by_table.examples == listing.examples


def test_rsna_in_three_classes(rsna):
    listing = listed(rsna / "stage_2_detailed_class_info.csv")
    assert fields(listing, "label") == ["No Lung Opacity / Not Normal", "Lung Opacity"]


@pytest.mark.parametrize("form", ["folder", "unpacked twice", "zip"])
def test_kermany(tmp_path, monkeypatch, form):
    monkeypatch.setenv("CXR_JAX_CACHE", str(tmp_path / "cache"))
    source = tmp_path / "ChestXRay2017"
    write_images(source / "chest_xray", *KERMANY_FILES, "train/.DS_Store")
    write_images(source / "__MACOSX/chest_xray", "train/NORMAL/._IM-0115-0001.jpeg")
    if form == "unpacked twice":
        write_images(source / "chest_xray/chest_xray", *KERMANY_FILES)
    if form == "zip":
        source = shutil.make_archive(source, "zip", source)
    assert fields(listed(source), "part", "label", "patient") == [
        ("test", "NORMAL", "kermany-IM-0001"),
        ("test", "PNEUMONIA", "kermany-person100"),
        ("train", "NORMAL", "kermany-IM-0115"),
        ("train", "NORMAL", "kermany-NORMAL2-IM-0115"),
        ("train", "PNEUMONIA", "kermany-person9"),
        ("train", "PNEUMONIA", "kermany-person9"),
    ]


def test_the_covid_19_radiography_database(tmp_path):
    folder = tmp_path / "COVID-19_Radiography_Dataset"
    classes = ("COVID", "Lung_Opacity", "Normal", "Viral Pneumonia")
    write_table(folder / "README.md.txt", "COVID-19 CHEST X-RAY DATABASE")
    for name in classes:
        write_images(folder / name, f"images/{name}-1.png", f"masks/{name}-1.png")
        (folder / f"{name}.metadata.xlsx").write_bytes(b"PK\3\4")
    listing = listed(tmp_path)
    assert fields(listing, "path", "label", "metadata") == [
        (f"{folder}/{c}/images/{c}-1.png", c, {"lung_mask": f"{folder}/{c}/masks/{c}-1.png"})
        for c in classes
    ]
    assert_accounts_for(listing, tmp_path)
