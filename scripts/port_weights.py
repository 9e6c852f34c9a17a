"""Writes ImageNet weights in Flax's layout to weights/, for hosts without a network.

Most come from Hugging Face. Xception, GoogLeNet and SqueezeNet come through timm or torchvision, and need the
`torch` extra.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # the checkout, installed or not

from cxr_jax.errors import Unavailable, UserError
from cxr_jax.files import replacing
from cxr_jax.models.pretrained.fetching import WEIGHTS_FOLDER, download, read_ported
from cxr_jax.models.pretrained.porter import Flat, port, write_tensors
from cxr_jax.models.registry import CATALOG
from scripts import torch_models


def ported(name: str, source: Path | None) -> Flat:
    weights = CATALOG[name]
    if source or weights.revision:
        return read_ported(weights, source or download(weights))
    try:
        model = torch_models.original(name, pretrained=True)
    except (OSError, RuntimeError) as error:
        raise Unavailable(f"Cannot download {name}: {error}") from error
    return port(torch_models.tensors(name, model), weights.backbone(), name)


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
            with replacing(arguments.out / CATALOG[name].file_name) as scratch:
                write_tensors(ported(name, arguments.source), scratch)
        except (UserError, OSError) as error:
            sys.exit(f"error: {error}")
        print(arguments.out / CATALOG[name].file_name)


if __name__ == "__main__":
    main()
