"""Writes ImageNet weights in Flax's layout to weights/, for hosts without a network.

Pinned weights come from Hugging Face. The others come through timm or torchvision, and need the
`torch` extra.
"""

import argparse
import sys
from pathlib import Path

from cxr_jax.errors import Unavailable, UserError
from cxr_jax.files import replacing
from cxr_jax.models import ARCHITECTURES
from cxr_jax.pretrained import torch_models
from cxr_jax.pretrained.catalog import CATALOG
from cxr_jax.pretrained.fetching import WEIGHTS_FOLDER, download, file_name, read_ported
from cxr_jax.pretrained.porter import Flat, port, write_tensors


def ported(name: str, source: Path | None) -> Flat:
    if source or CATALOG[name].revision:
        return read_ported(name, source or download(name))
    try:
        model = torch_models.original(name, pretrained=True)
    except (OSError, RuntimeError) as error:
        raise Unavailable(f"Cannot download {name}: {error}") from error
    return port(torch_models.tensors(name, model), ARCHITECTURES[name].backbone(), name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=["vgg16"], metavar="NAME", help=", ".join(CATALOG)
    )
    parser.add_argument(
        "--source", type=Path, help="port this safetensors file instead of downloading"
    )
    parser.add_argument("--out", type=Path, default=WEIGHTS_FOLDER)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CATALOG):
        parser.error(
            f"unknown weights {', '.join(sorted(unknown))}; choose from {', '.join(CATALOG)}"
        )
    for name in arguments.names:
        try:
            with replacing(arguments.out / file_name(name)) as scratch:
                write_tensors(ported(name, arguments.source), scratch)
        except (UserError, OSError) as error:
            sys.exit(f"error: {error}")
        print(arguments.out / file_name(name))


if __name__ == "__main__":
    main()
