"""Saving a picture that was made from a radiograph, such as its heat map, beside any other files."""

import contextlib
import itertools
from pathlib import Path

from PIL import Image, PngImagePlugin

from cxr_jax.files import replacing
from cxr_jax.outputs import SOFTWARE


def _may_write(target: Path, picture: str) -> bool:
    """Whether `target` is free, or was made by us from the same radiograph."""
    if not target.exists():
        return not target.with_suffix(".npz").exists()
    with contextlib.suppress(OSError, SyntaxError), PngImagePlugin.PngImageFile(target) as earlier:
        return (earlier.info.get("Software"), earlier.info.get("Picture")) == (SOFTWARE, picture)
    return False


def place_for(folder: Path, stem: str, suffix: str, picture: str) -> Path:
    """Files in different folders often share a name, so later ones get a number."""
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    targets = (folder / f"{name}{suffix}" for name in stems)
    return next(target for target in targets if _may_write(target, picture))


def save_picture(target: Path, image: Image.Image, picture: str) -> None:
    """Writes a PNG file that notes `picture`, the hash of the radiograph that it was made from."""
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", SOFTWARE)
    notes.add_text("Picture", picture)
    with replacing(target) as scratch:
        image.save(scratch, "PNG", compress_level=3, pnginfo=notes)
