"""What a SOURCE lists: folders, manifests, archives, named sets and their downloads."""

from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.local import local_copy
from cxr_jax.data.sources.manifest import read_masks
from cxr_jax.data.sources.named import NAMES
from cxr_jax.data.sources.readers import READERS, canonical, expand_paths, list_source
from cxr_jax.data.sources.screening import screen
from cxr_jax.settings import Columns, SourceOptions

__all__ = [
    "NAMES",
    "READERS",
    "Columns",
    "Listing",
    "SourceOptions",
    "canonical",
    "expand_paths",
    "list_source",
    "local_copy",
    "read_masks",
    "screen",
]
