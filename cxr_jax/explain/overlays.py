"""Heat maps drawn over their radiograph."""

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cxr_jax.runs.classifier import Explanation

COLOURS = matplotlib.colormaps["inferno"]
TITLES = {
    "gradcam": "Grad-CAM",
    "attention_gradcam": "Grad-CAM, attention module",
    "attention": "Raw attention map",
}
EMPTY = "empty map"


def overlay(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """uint8 (H, W) and heat in [0, 1] to uint8 RGB. Where there is no heat, the image is untouched."""
    opacity = (0.65 * np.sqrt(heat, dtype=np.float32))[..., None]
    return np.rint(
        image[..., None] * (1 - opacity) + COLOURS(heat, bytes=True)[..., :3] * opacity
    ).astype(np.uint8)


def side_by_side(explanation: Explanation) -> Image.Image:
    """The radiograph and each overlay at the radiograph's own size, over one colour bar."""
    panels = {f"p = {explanation.probability:.2f}: {explanation.label}": explanation.image}
    for name, heat in explanation.maps.items():
        title = (
            "Grad-CAM, convolution module"
            if name == "gradcam" and "attention" in explanation.maps
            else TITLES[name]
        )
        panels[title + (f" ({EMPTY})" if name in explanation.empty else "")] = overlay(
            explanation.image, heat
        )

    height, width = explanation.image.shape
    line = max(12, width // 24)
    font = ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", line)
    column = int(max(width, *map(font.getlength, panels))) + line
    sheet = Image.new("RGB", (line + column * len(panels), height + 6 * line), "white")
    draw = ImageDraw.Draw(sheet)
    for n, (title, pixels) in enumerate(panels.items()):
        draw.text((line + n * column, line // 2), title, "black", font)
        sheet.paste(Image.fromarray(pixels), (line + n * column, 2 * line))

    left, top, length = line + column, height + 3 * line, max(width, 16 * line)
    length = min(length, sheet.width - left - line)
    ramp = np.tile(np.linspace(0, 1, length, dtype=np.float32), (line, 1))
    sheet.paste(Image.fromarray(overlay(np.full(ramp.shape, 128, np.uint8), ramp)), (left, top))
    draw.text((left, top + line), "0", "black", font)
    draw.text((left + length, top + line), "1: important", "black", font, anchor="ra")
    return sheet
