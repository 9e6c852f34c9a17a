"""What is to be measured: each row's config, budget and published counterpart."""

from typing import NamedTuple

from cxr_jax.papers import published


class Row(NamedTuple):
    title: str
    config: str
    published: float | None = None  # percent, on the paper's own data
    splits: int = 1
    overrides: tuple[str, ...] = ()

    def arguments(self) -> list[str]:
        return ["train", "--config", self.config, *(f"--config.{o}" for o in self.overrides)]


def _paper1(config: str, epochs: int, splits: int = 1) -> Row:
    model, _, source = config.rpartition("_")
    if model in published.ACCURACY_1:
        title, accuracies, _ = published.ACCURACY_1[model]
        accuracy = accuracies[published.SETS.index(source)]
    else:
        title, accuracy = published.TABLE_11[config]
    stand_in = "" if source == "d1" else " stand-in"
    return Row(
        f"{title}, {source.upper()}{stand_in}",
        config,
        accuracy,
        splits,
        (f"train.epochs={epochs}",),
    )


def _paper2(config: str, *overrides: str) -> Row:
    title, accuracy, *_ = published.NETWORKS_2[config]
    return Row(title, config, accuracy, 1, overrides)


_BY_IMAGE, _ON_D2 = ("split.by=image",), ("split.by=image", "data.source=d2")
_D1, _D2, _ = published.ACCURACY_1["attn_vgg16"][1]

# Each table of the page, and its rows under the names of their result files.
TABLES = {
    "recipes": {
        "texture_d1_image": Row("texture, D1 by image", "texture", _D1, 5, _BY_IMAGE),
        "texture_d1_patient": Row("texture, D1 by patient", "texture", None, 5),
        "texture_d2_image": Row("texture, D2 stand-in by image", "texture", _D2, 2, _ON_D2),
    },
    "paper1": {
        "attn_vgg16_d1": _paper1("attn_vgg16_d1", 20, 5),
        **{
            config: _paper1(config, 20)
            for config in (
                "attn_only_vgg16_d1",
                "conv_only_vgg16_d1",
                "attn_vgg16_d2",
                "attn_vgg16_d3",
            )
        },
    },
    "paper2": {config: _paper2(config) for config in published.RENETS},
    "comparison": {
        **{
            f"{model}_d1": _paper1(f"{model}_d1", 2)
            for model in published.ACCURACY_1
            if model != "attn_vgg16"
        },
        **{
            config: _paper2(config, "train.epochs=2")
            for config in published.NETWORKS_2
            if config not in published.RENETS
        },
    },
}
ROWS = {name: row for rows in TABLES.values() for name, row in rows.items()}
