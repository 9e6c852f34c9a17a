"""Who races: each library that is installed, in each form that may be its fastest here."""

import functools
import subprocess
import sys
from typing import NamedTuple

import jax

from cxr_jax.models.precision import has_bfloat16

OURS, PYTORCH, KERAS, ONNX, PYDICOM = "Ours", "PyTorch", "Keras", "ONNX Runtime", "pydicom"
_PACKAGES = {PYTORCH: "torch", KERAS: "keras", ONNX: "onnxruntime", PYDICOM: "pydicom"}
_MODULES = {
    OURS: "ours",
    PYTORCH: "torch_peer",
    KERAS: "keras_peer",
    ONNX: "onnx_peer",
    PYDICOM: "pydicom_peer",
}


class Contender(NamedTuple):
    library: str
    python: str
    precision: str = "float32"
    compiled: bool = False  # by torch.compile

    @property
    def module(self) -> str:
        return f"scripts.benchmarks.{_MODULES[self.library]}"

    @property
    def settings(self) -> str:
        return f"{self.precision}, compiled" if self.compiled else self.precision


@functools.cache
def version(python: str, library: str) -> str:
    """Empty where that interpreter lacks the library."""
    code = f"import importlib.metadata as m; print(m.version('{_PACKAGES[library]}'))"
    return subprocess.run([python, "-c", code], capture_output=True, text=True).stdout.strip()


def installed(python: str) -> list[str]:
    return [library for library in _PACKAGES if version(python, library)]


def _forms(library: str, python: str, with_int8: bool, compiling: bool) -> list[Contender]:
    precisions = ["float32"]
    if has_bfloat16() and library in (OURS, PYTORCH, KERAS):
        precisions.append("bfloat16")
    if with_int8 and library in (OURS, ONNX) and jax.default_backend() == "cpu":
        precisions.append("int8")
    compilings = (False, True) if compiling and library == PYTORCH else (False,)
    return [
        Contender(library, python, precision, compiled)
        for precision in precisions
        for compiled in compilings
    ]


def field(
    peer_python: str, *peers: str, with_int8: bool = False, compiling: bool = True
) -> list[Contender]:
    """cxr-jax, and those of `peers` that `peer_python` has."""
    contenders = _forms(OURS, sys.executable, with_int8, compiling)
    for library in peers:
        if version(peer_python, library):
            contenders += _forms(library, peer_python, with_int8, compiling)
    return contenders
