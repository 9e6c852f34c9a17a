"""Heat maps drawn over their radiograph."""

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cxr_jax.evaluation.numbers import percent
from cxr_jax.inference.explanation import Explanation
from cxr_jax.preprocess.resizing import fitted_shape, resize
from cxr_jax.reports.fonts import font_for

COLOURS = matplotlib.colormaps["inferno"]
TITLES = {
    "gradcam": "Grad-CAM",
    "attention_gradcam": "Grad-CAM, attention module",
    "attention": "Raw attention map",
}
EMPTY = "empty map"
_LONGEST_PANEL_SIDE = 2048  # which bounds the memory, and is far finer than any map


def overlay(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """uint8 (H, W) and heat in [0, 1] to uint8 RGB. Where there is no heat, the image is untouched."""
    opacity = (0.65 * np.sqrt(heat, dtype=np.float32))[..., None]
    colours = COLOURS(heat, bytes=True)[..., :3]
    return np.rint(image[..., None] * (1 - opacity) + colours * opacity).astype(np.uint8)


def _panels(explanation: Explanation, class_name: str) -> dict[str, np.ndarray]:
    shape = fitted_shape(explanation.image.shape, _LONGEST_PANEL_SIDE)
    image = resize(explanation.image, shape)
    verdict = "called" if explanation.called else "not called"
    panels = {f"{class_name}: {percent(explanation.probability)} likely, {verdict}": image}
    for name in explanation.names:
        title = "Evidence" if explanation.is_evidence else TITLES[name]
        if name == "gradcam" and "attention" in explanation.names:
            title += ", convolution module"
        if name in explanation.empty:
            title += f" ({EMPTY})"
        panels[title] = overlay(image, explanation.map_at(name, shape))
    return panels


def side_by_side(explanation: Explanation, class_name: str) -> Image.Image:
    """The radiograph and each overlay, over one colour bar. `class_name` is from `drawn_names`."""
    panels = _panels(explanation, class_name)
    height, width = next(iter(panels.values())).shape
    line = max(12, width // 24)
    face = font_for(" ".join(panels)) or font_for("")
    assert face
    font = ImageFont.truetype(face.fname, line)
    column = int(max(width, *map(font.getlength, panels))) + line
    sheet = Image.new("RGB", (line + column * len(panels), height + 6 * line), "white")
    draw = ImageDraw.Draw(sheet)
    for index, (title, pixels) in enumerate(panels.items()):
        draw.text((line + index * column, line // 2), title, "black", font)
        sheet.paste(Image.fromarray(pixels), (line + index * column, 2 * line))

    left, top = line + column, height + 3 * line
    length = min(max(width, 16 * line), sheet.width - left - line)
    ramp = np.tile(np.linspace(0, 1, length, dtype=np.float32), (line, 1))
    sheet.paste(Image.fromarray(overlay(np.full(ramp.shape, 128, np.uint8), ramp)), (left, top))
    draw.text((left, top + line), "0", "black", font)
    draw.text((left + length, top + line), "1: important", "black", font, anchor="ra")
    return sheet
