"""Decoding a SOURCE into one file."""

from pathlib import Path

from cxr_jax.config import make_settings
from cxr_jax.data.dataset import DataSummary
from cxr_jax.data.loading import announce, open_source, prepared_file
from cxr_jax.data.prepared_file import PreparedFile, write_prepared_file
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike, absolute
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.settings import Settings, SourceOptions


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    try:
        PreparedFile(path)
    except (UserError, OSError):
        raise UserError(
            f"{path} exists and is not a prepared file. Choose another --out."
        ) from None


def prepare(
    source: str,
    out: PathLike,
    preprocessing: Preprocessing,
    options: SourceOptions | None = None,
    *,
    skip_bad: bool = False,
) -> DataSummary:
    """Writes the prepared file `out`. It replaces only another prepared file."""
    path = absolute(out)
    if prepared_file(source):
        raise UserError(f"{source} is already a prepared file. Prepare from the original images.")
    _check_replaceable(path)
    data = open_source(source, preprocessing, options, skip_bad=skip_bad)
    announce(data)
    write_prepared_file(path, data)
    return data.summary()


def prepare_for(
    settings: Settings, source: str, out: PathLike, *, skip_bad: bool = False
) -> tuple[DataSummary, Preprocessing]:
    """As `prepare`, with the views that the model of these settings sees."""
    data = settings.data
    preprocessing = Preprocessing(data.image_size, focus=data.focus)
    if not data.image_size or data.focus == "auto":
        # Imported late, as they bring JAX.
        from cxr_jax.models.spec import preprocessing_for
        from cxr_jax.models.suiting import suited_to_labels

        suited = suited_to_labels(make_settings(settings, {"data.source": source}))
        preprocessing = preprocessing_for(suited.model, suited.data)
    summary = prepare(source, out, preprocessing, data, skip_bad=skip_bad or data.skip_bad_files)
    return summary, preprocessing
