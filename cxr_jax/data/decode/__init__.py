"""From the bytes of a file, or from an array, to brightness."""

from cxr_jax.data.decode.images import (
    Decoded,
    ImageLike,
    Images,
    as_image_list,
    decode,
    grey_pixels,
    name_of,
    read_image,
)
from cxr_jax.data.decode.limits import MAX_PIXELS
from cxr_jax.data.decode.masks import read_mask

DECODER_VERSION = 2  # Raise it whenever some file comes to read differently.

__all__ = [
    "DECODER_VERSION",
    "MAX_PIXELS",
    "Decoded",
    "ImageLike",
    "Images",
    "as_image_list",
    "decode",
    "grey_pixels",
    "name_of",
    "read_image",
    "read_mask",
]
