"""The limit on an image's size, which also bounds what all threads decode at one time."""

import contextlib
import threading
from collections.abc import Iterator

from cxr_jax.errors import BadImage

MAX_PIXELS = 170_000_000
TOO_LARGE = f"is past the limit of {MAX_PIXELS // 10**6} megapixels; reduce it"

_front_of_queue = threading.Lock()  # so that small images cannot overtake a large one for ever
_room_changed = threading.Condition()
_pixels_in_use = 0


@contextlib.contextmanager
def room_for(height: int, width: int) -> Iterator[None]:
    """Refuses an image past the limit, and makes any other wait until it fits beside the rest.

    Many threads together then need no more memory than one image at the limit does.
    """
    global _pixels_in_use
    pixels = height * width
    if pixels > MAX_PIXELS:
        raise BadImage(f"{width}×{height} pixels {TOO_LARGE}")
    with _front_of_queue, _room_changed:
        _room_changed.wait_for(lambda: _pixels_in_use + pixels <= MAX_PIXELS)
        _pixels_in_use += pixels
    try:
        yield
    finally:
        with _room_changed:
            _pixels_in_use -= pixels
            _room_changed.notify()
