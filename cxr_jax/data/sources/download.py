"""Fetching a public file, with retries, and from where an earlier attempt stopped."""

import io
from pathlib import Path
from typing import Any

from cxr_jax.errors import Unavailable

MAX_BYTES = 20 << 30  # of a download, and of an archive's contents
ATTEMPTS = 5
FIRST_WAIT_SECONDS = 1.0  # it doubles after each attempt
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 16


def _continue(url: str, partial: Path) -> None:
    """Adds to a partial file what it lacks, or starts again if the server cannot resume."""
    import smart_open
    from tqdm import tqdm

    remote: Any = smart_open.open(
        url, "rb", compression="disable", transport_params={"timeout": _TIMEOUT_SECONDS}
    )
    with remote, partial.open("ab") as file:
        if file.tell():
            try:
                remote.seek(file.tell())
            except io.UnsupportedOperation:
                file.truncate(0)
                raise
        total = remote.content_length if remote.content_length > 0 else None
        name = f"Downloading {url}"[:60]
        with tqdm(desc=name, total=total, initial=file.tell(), unit="B", unit_scale=True) as bar:
            while chunk := remote.read(_CHUNK_BYTES):
                bar.update(file.write(chunk))
                if max(total or 0, file.tell()) > MAX_BYTES:
                    file.truncate(0)
                    raise Unavailable(f"{url} is past the limit of {MAX_BYTES >> 30} GiB.")


def _may_pass(error: BaseException) -> bool:
    """Whether another attempt could succeed. A refusal or a full disk would only recur."""
    import requests
    import urllib3

    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return status >= 500 or status in (408, 429)
    passing = (requests.RequestException, urllib3.exceptions.HTTPError, io.UnsupportedOperation)
    return isinstance(error, passing)


def download(url: str, target: Path) -> None:
    """Downloads to `target`, unless it is there. What a failure leaves is resumed the next time."""
    if target.exists():
        return
    import tenacity
    import urllib3

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(multiplier=FIRST_WAIT_SECONDS),
        reraise=True,
    )
    partial = target.with_name(f"{target.name}.part")
    try:
        retrying(_continue, url, partial)
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise Unavailable(f"Cannot download {url}: {error}.") from error
    partial.replace(target)
