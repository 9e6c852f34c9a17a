import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import cxr_jax
from cxr_jax.config import bundled_configs
from cxr_jax.files import read_csv, read_json
from cxr_jax.papers import duration, study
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
    ) - {"demo", "finetune", "quick", "best", "texture"}
    assert len(cli("reproduce")[1].splitlines()) == len(EXHIBITS)


def test_a_failing_row_does_not_lose_the_others(reproduce, workdir, monkeypatch):
    train = study.train
    monkeypatch.setattr(
        study,
        "train",
        lambda config, folder: (
            1 / 0 if config["name"].startswith("conv") else train(config, folder)
        ),
    )
    status, out, err = reproduce("paper1-table11", "--splits=1", "--only", "conv*", "attn_vgg16*")
    assert status == 1
    assert "Runs to train: 2." in err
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


def test_an_estimate_counts_the_runs_that_are_left_and_trains_none(reproduce, workdir, monkeypatch):
    monkeypatch.setattr(duration, "_TIMED_SECONDS", 0)
    status, out, _ = reproduce("paper2-pooling", "--splits=2", "--only", "*_max", "--estimate")
    assert status == 0
    assert out.startswith("4 runs to train, which will take about")
    assert not list(workdir.glob("*_max"))


def made(reproduce, workdir, name):
    """Makes an exhibit from a few of its configs, and gives those runs' metrics by config."""
    configs = EXHIBITS[name].configs
    only = [config for config in configs if config in ("renet1", "renet2", "attn_vgg16_d1")]
    only = only or configs[:1]
    status, out, err = reproduce(name, "--splits=1", "--only", *only)
    assert status == 0, err
    assert EXHIBITS[name].title in out
    return {config: read_json(workdir / config / "split0" / "metrics.json") for config in only}


def accuracy_rows(results):
    return [[f"{100 * metrics['accuracy']:.2f}"] for metrics in results.values()]


def class_wise_rows(results):
    (metrics,) = results.values()
    return [
        [label, *(f"{row[rate]:.2f}" for rate in ("precision", "recall", "f1"))]
        for label, row in metrics["per_class"].items()
    ]


def network_rows(results):
    return [
        [f"{100 * m['accuracy']:.2f}", f"{m['mcc']:.3f}", str(m["confusion_matrix"][0][0])]
        for m in results.values()
    ]


TABLES = {
    **{f"paper1-table{number}": accuracy_rows for number in (6, 7, 11)},
    **{f"paper1-table{number}": class_wise_rows for number in (8, 9, 10)},
    **{f"paper2-{name}": network_rows for name in ("table2", "table4", "pooling")},
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_holds_its_runs_results(reproduce, workdir, name):
    results = made(reproduce, workdir, name)
    rows = [list(row.values()) for row in read_csv(workdir / f"{name}.csv")]
    latex = (workdir / f"{name}.tex").read_text()
    for cells in TABLES[name](results):
        assert any(set(cells) <= set(row) for row in rows)
        assert all(cell in latex for cell in cells)


def test_the_svm_row_is_an_svm_on_the_runs_features(reproduce, workdir):
    made(reproduce, workdir, "paper2-table3")
    folder = workdir / "renet2" / "split0"
    predictor, split = cxr_jax.restore(folder), read_csv(folder / "split.csv")

    def part(name):
        rows = [row for row in split if row["part"] == name]
        return predictor.features([row["path"] for row in rows]), [row["label"] for row in rows]

    svm = make_pipeline(StandardScaler(), SVC(kernel="linear")).fit(*part("train"))
    rows = read_csv(workdir / "paper2-table3.csv")
    assert rows[0]["Accuracy %"] == f"{100 * svm.score(*part('test')):.2f}"
    assert [row["Accuracy %"] == "not run" for row in rows] == [False, False, True, True, False]


def missed(metrics):
    return metrics["n"] - sum(row[index] for index, row in enumerate(metrics["confusion_matrix"]))


# Words that each figure must show, from the metrics of its first run.
FIGURES = {
    **{
        name: lambda m: ["Epoch", "Accuracy", "Loss", "validation"]
        for name in ("paper1-figure5", "paper1-figure6", "paper1-figure7", "paper2-figure5")
    },
    "paper1-figure8": lambda m: [str(count) for row in m["confusion_matrix"] for count in row],
    "paper1-figure9": lambda m: [*m["classes"], "Raw attention map"],
    # Both rows are the same tiny model here, so they miss the same images.
    "paper2-figure6": lambda m: [f"{missed(m)} of {m['n']} test images are missed by"],
    "paper2-figure7": lambda m: [f"{m['confusion_matrix'][0][0]:.1f}", "False negatives"],
    "paper2-figure8": lambda m: ["Marked lesions", "COVID-RENet-1", "COVID-RENet-2"],
    "paper2-figure9": lambda m: [*(f" {label}" for label in m["classes"]), "PC 1 ("],
    "paper2-figure10": lambda m: [f" COVID-RENet-2: {m['per_class']['clear']['auc']:.3f}"],
    "paper2-figure11": lambda m: [
        f"{m['per_class']['clear'][r]:.3f}" for r in ("recall", "precision")
    ],
}


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_shows_its_runs_results(reproduce, workdir, name):
    metrics = next(iter(made(reproduce, workdir, name).values()))
    drawing = (workdir / f"{name}.svg").read_text()
    for words in FIGURES[name](metrics):
        assert f">{words}" in drawing  # the start of a text element


def test_every_exhibit_is_tested():
    assert {*TABLES, *FIGURES, "paper2-table3"} == set(EXHIBITS)


def test_a_users_file_of_the_same_name_stays(cli, tmp_path):
    (tmp_path / "paper1-table11.csv").write_text("mine")
    assert "did not write it" in cli("reproduce", "paper1-table11", "--workdir", tmp_path)[2]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_cells_stay_text():
    table = Table(["a|b"], [["<b>50% & x_1", mean_and_deviation([0.5, 0.7], 100, 1)]])
    assert "&lt;b&gt;50% &amp; x_1 | 60.0 ± 14.1" in table.markdown()
    assert r"50\% \& x\_1 & 60.0 $\pm$ 14.1" in table.latex("")
