import pytest

from cxr_jax.config import bundled_configs
from cxr_jax.files import read_csv
from cxr_jax.papers import study
from cxr_jax.papers.formats import Table
from cxr_jax.papers.reproducing import EXHIBITS
from cxr_jax.papers.tables import mean_and_deviation


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    return tmp_path_factory.mktemp("papers")


@pytest.fixture
def reproduce(cli, packed, workdir):
    """With a tiny model in place of each row's own."""
    settings = {
        "data.source": packed,
        "data.image_size": 24,
        "model.name": "tiny",
        "model.weights": "none",
        "train.epochs": 1,
    }
    return lambda *arguments: cli(
        "reproduce",
        *arguments,
        "--workdir",
        workdir,
        *(f"--config.{k}={v}" for k, v in settings.items()),
    )


def test_every_paper_config_is_in_an_exhibit(cli):
    assert {name for exhibit in EXHIBITS.values() for name in exhibit.configs} == set(
        bundled_configs()
    ) - {"demo", "finetune", "quick", "best"}
    assert len(cli("reproduce")[1].splitlines()) == len(EXHIBITS)


def test_a_failing_row_does_not_lose_the_others(reproduce, workdir, monkeypatch):
    train = study.train
    monkeypatch.setattr(
        study,
        "train",
        lambda config, folder: 1 / 0 if config.name.startswith("conv") else train(config, folder),
    )
    status, out, err = reproduce("paper1-table11", "--splits=1", "--only", "conv*", "attn_vgg16*")
    assert status == 1
    assert "Estimated cost" in err
    assert "Short budget" in out
    rows = read_csv(workdir / "paper1-table11.csv")
    assert [(row["D1 %"] == "not run", row["Published"]) for row in rows] == [
        (True, "45.20"),
        (True, "75.25"),
        (False, "79.58"),
    ]
    assert (
        "0 runs to train"
        in reproduce("paper1-table11", "--splits=1", "--only", "attn_vgg16*", "--estimate")[1]
    )


@pytest.mark.parametrize("name", EXHIBITS)
def test_every_exhibit_is_made(reproduce, workdir, name):
    only = [
        "renet?",
        EXHIBITS[name].configs[0]
        if "figure" in name or len(EXHIBITS[name].configs) == 1
        else "attn_vgg16_d1",
    ]
    status, out, err = reproduce(name, "--splits=1", "--only", *only)
    assert status == 0, err
    assert EXHIBITS[name].title in out
    assert (workdir / f"{name}.{'png' if 'figure' in name else 'tex'}").stat().st_size > 200


def test_cells_stay_text():
    table = Table(["a|b"], [["<b>50% & x_1", mean_and_deviation([0.5, 0.7], 100, 1)]])
    assert r"\<b\>50% \& x_1 | 60.0 ± 14.1" in table.markdown()
    assert r"50\% \& x\_1 & 60.0 $\pm$ 14.1" in table.latex("")
