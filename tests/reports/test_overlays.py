import numpy as np
import pytest

from cxr_jax.inference.explanation import Explanation
from cxr_jax.preprocess.resizing import resize
from cxr_jax.reports.overlays import _panels


@pytest.mark.parametrize(("called", "verdict"), [(True, "called"), (False, "not called")])
def test_a_maps_title_gives_the_risk_and_the_call_and_no_p_value(called, verdict):
    maps = {"gradcam": np.ones((2, 2), np.float32)}
    explanation = Explanation("TB", 0.04, np.zeros((8, 8), np.uint8), maps, resize, called=called)
    assert next(iter(_panels(explanation, "TB"))) == f"TB: 4.0% likely, {verdict}"
