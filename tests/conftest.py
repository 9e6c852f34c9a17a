import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import cxr_jax
import tests.tiny  # noqa: F401
from cxr_jax.cli import execute
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.workflows.prepare import prepare
from tests.helpers import final_trees, sgd_config, tiny_config

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Only tests that ask for the real data see it.
REAL_DATA = os.environ.pop("CXR_JAX_DATA", None) or os.environ.get("CXR_JAX_TEST_DATA")
if REAL_DATA:
    os.environ["CXR_JAX_TEST_DATA"] = REAL_DATA = str(
        Path(REAL_DATA).resolve()
    )  # for xdist's workers


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    os.environ["CXR_JAX_CACHE"] = str(
        (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    )
    cxr_jax.tune_process()


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("CXR_JAX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def real_data(monkeypatch):
    if not REAL_DATA:
        pytest.skip("CXR_JAX_DATA is not set")
    monkeypatch.setenv("CXR_JAX_DATA", REAL_DATA)
    return Path(REAL_DATA)


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), 72, shape=(48, 48))


@pytest.fixture
def own_manifest(manifest, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(manifest.parent, tmp_path / "data") / manifest.name


@pytest.fixture(scope="session")
def packed(manifest, tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "phantoms.cxr"
    prepare(str(manifest), path, Preprocessing(24))
    return path


@pytest.fixture(scope="session")
def run(manifest, tmp_path_factory):
    return cxr_jax.train(tiny_config(manifest), tmp_path_factory.mktemp("runs") / "tiny").workdir


@pytest.fixture(scope="session")
def one_device(packed, tmp_path_factory):
    """The last state of `sgd_config`."""
    workdir = tmp_path_factory.mktemp("one") / "run"
    return final_trees(cxr_jax.train(sgd_config(packed), workdir).workdir)["last"]


@pytest.fixture
def own_run(run, tmp_path):
    return shutil.copytree(run, tmp_path / "moved")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its status, stdout and stderr."""

    def call(*arguments):
        capsys.readouterr()
        return execute(list(map(str, arguments))), *capsys.readouterr()

    return call
