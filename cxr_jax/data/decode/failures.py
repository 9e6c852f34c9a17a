"""Turning whatever a decoder raises into one error that names the file and the cause."""

import contextlib
import traceback
from collections.abc import Iterator

from PIL import Image, UnidentifiedImageError

from cxr_jax.data.decode.limits import TOO_LARGE
from cxr_jax.errors import BadImage, NotARadiograph


def is_system_error(error: Exception) -> bool:
    """Whether the fault lies with the machine, and not with the bytes of the file."""
    if isinstance(error, OSError):
        return error.errno is not None
    return isinstance(error, MemoryError | ImportError)


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Raises any failure as `BadImage("{source}: {cause}")`, chained to the first error."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except NotARadiograph as error:
        raise NotARadiograph(f"{source}: {error}", error.reason) from None
    except Exception as error:  # Decoders report damaged files through many exception types.
        _release_pixels(error)
        raise BadImage(f"{source}: {_cause(error)}") from error


def _release_pixels(error: BaseException | None) -> None:
    """Drops the variables that tracebacks hold, since callers collect errors by the thousand."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _cause(error: Exception) -> str:
    if isinstance(error, BadImage):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        return "is not a readable DICOM, PNG, JPEG, TIFF, BMP or WebP image"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    detail = " ".join(str(error).split())
    return f"is damaged or truncated ({detail})"
