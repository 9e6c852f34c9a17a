"""Sources made of phantoms, and short ways to read them."""

import collections
import functools
import io
from pathlib import Path

from PIL import Image

from cxr_jax.data.sources import Columns, SourceOptions, list_source
from cxr_jax.data.sources.phantom import make_phantom


@functools.cache
def phantom_png():
    stream = io.BytesIO()
    Image.fromarray(make_phantom("clear", 0, 0, shape=(16, 16)).image).save(stream, "PNG")
    return stream.getvalue()


def write_images(root, *names):
    """Writes a phantom under each name. A listing decodes nothing, so one format serves for all."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(phantom_png())
    return root


def write_table(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*lines, ""]), encoding="utf-8")
    return path


def listed(source, columns=None, **options):
    return list_source(str(source), SourceOptions(columns=Columns(**(columns or {})), **options))


def fields(listing, *names):
    """Each example's value of one field, or its tuple of several."""
    rows = [tuple(getattr(example, name) for name in names) for example in listing.examples]
    return rows if len(names) > 1 else [row[0] for row in rows]


def relative_paths(listing, root):
    return [Path(example.path).relative_to(root).as_posix() for example in listing.examples]


def reasons(listing):
    return collections.Counter(entry.reason for entry in listing.left_out)


def accounted_paths(listing):
    """Every file that a listing uses or leaves out, once for each mention."""
    masks = [
        example.metadata[kind]
        for example in listing.examples
        for kind in ("lung_mask", "lesion_mask")
        if example.metadata.get(kind)
    ]
    return fields(listing, "path") + masks + [entry.path for entry in listing.left_out]


def assert_accounts_for(listing, root, table=None):
    """Each file below `root` is mentioned exactly once, by itself or by a folder above it."""
    mentions = collections.Counter(accounted_paths(listing))
    for file in root.rglob("*"):
        if file.is_file() and file != table:
            assert sum(mentions[str(path)] for path in (file, *file.parents)) == 1, file
