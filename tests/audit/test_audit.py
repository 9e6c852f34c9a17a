import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax.files import read_csv, write_csv
from tests.helpers import tiny_config


def texture(seed, side=96):
    coarse = np.random.default_rng(seed).integers(0, 256, (16, 16), np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC)


def textures(folder, marked=False):
    for n in range(90):
        image = texture(n)
        if marked and n % 2:
            image.paste(255, (1, 1, 7, 7))
        (folder / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
        image.save(folder / "ab"[n % 2] / f"{n}.png")
    return folder


def kinds(audit):
    return {finding["kind"] for finding in audit["findings"]}


def test_a_corner_marker_is_found(tmp_path):
    audit = cxr_jax.audit_source(textures(tmp_path / "data", marked=True), tmp_path / "out")
    assert audit["findings"][0]["kind"] == "border_probe"
    assert audit["probes"]["border"]["accuracy"] > 0.9


def test_planted_duplicates_are_found_and_kept_in_one_part(tmp_path):
    folder = textures(tmp_path / "data")
    texture(0).save(folder / "a" / "0-copy.bmp")
    for n in range(2, 30, 2):
        texture(n).crop((3, 1, 95, 92)).resize((130, 120)).save(
            folder / "a" / f"{n}-copy.jpg", quality=60
        )
    duplicates = cxr_jax.audit_source(folder, tmp_path / "out")["duplicates"]
    assert (duplicates["exact"], duplicates["near"]) == (1, 14)
    result = cxr_jax.train(tiny_config(folder, train__epochs=1), tmp_path / "run")
    part = {row["path"]: row["part"] for row in read_csv(result.workdir / "split.csv")}
    assert all(part[a] == part[b] for a, b in (pair["paths"] for pair in duplicates["pairs"]))
    assert result.metrics["unseen_patients"] is None

    texture(0).save(folder / "b" / "relabelled.png")
    with pytest.raises(cxr_jax.UserError, match="two labels"):
        cxr_jax.train(tiny_config(folder), tmp_path / "other")


def test_clean_data_with_shuffled_labels_raises_no_alarm(manifest, tmp_path):
    rows = read_csv(manifest)[::2]
    labels = np.random.default_rng(0).permutation([row["label"] for row in rows])
    table = [
        [str(manifest.parent / row["path"]), label, row["patient"], "AP"[n % 2], 20 + n]
        for n, (row, label) in enumerate(zip(rows, labels, strict=True))
    ]
    write_csv(tmp_path / "m.csv", ["path", "label", "patient", "view", "age"], table)
    audit = cxr_jax.audit_source(tmp_path / "m.csv", tmp_path / "out")
    assert audit["findings"] == []
    assert len(audit["metadata"]["age"]["counts"]) == 4


def test_what_is_wrong_with_the_real_sets(real_data, tmp_path):
    d1 = cxr_jax.audit_source("d1", tmp_path / "d1")
    assert {"patient_overlap", "confound", "border_probe"} <= kinds(d1)
    assert len(d1["patients"]["in_several_classes"]) == 21
    assert d1["metadata"]["source"]["alarm"]
    assert (
        cxr_jax.audit_source("covid_healthy", tmp_path / "ch")["probes"]["border"]["accuracy"]
        > 0.95
    )
