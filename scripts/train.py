"""The same as `cxr-jax train`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # the checkout, installed or not

from cxr_jax.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
