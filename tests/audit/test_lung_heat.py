from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from cxr_jax.audit import lung_heat
from cxr_jax.audit.heat_maps import TrueMap
from cxr_jax.data.loading import open_source
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.tasks import task_for
from cxr_jax.tasks.calibration import Calibration


@pytest.mark.parametrize(
    ("cells", "expected"), [(6, {"n": 2, "score": 0.5, "chance": 0.25}), (4, None)]
)
def test_each_lung_finding_counts_if_its_map_is_fine_enough(tmp_path, monkeypatch, cells, expected):
    mask, heat = np.zeros((48, 48), np.uint8), np.zeros((48, 48))
    mask[:24, :24], heat[:24] = 255, 1
    for name in ("mask", "a", "b"):
        Image.fromarray(mask).save(tmp_path / f"{name}.png")
    rows = [
        "path,label,lung_mask",
        "a.png,Cardiomegaly|Edema|Mass,mask.png",
        "b.png,No Finding,mask.png",
    ]
    (tmp_path / "m.csv").write_text("\n".join(rows))
    data = open_source(str(tmp_path / "m.csv"), Preprocessing(48))
    spec = SimpleNamespace(task=task_for([], data.findings), preprocessing=Preprocessing(48))
    monkeypatch.setattr(
        lung_heat, "true_maps", lambda _, __, cases: [TrueMap(row, heat, cells) for row, _ in cases]
    )
    predictor = SimpleNamespace(spec=spec, calibration=Calibration())
    assert lung_heat.lung_heat(predictor, data) == expected
