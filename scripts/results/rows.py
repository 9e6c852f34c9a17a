"""What is to be measured: each row's config, budget and published counterpart."""

import shlex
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

    @property
    def command(self) -> str:
        return shlex.join(["cxr-jax", *self.arguments()])

    def on_lungs(self) -> "Row":
        """Trained and scored on the lungs alone, which neither paper did."""
        overrides = (*self.overrides, "data.focus=lungs")
        return Row(f"{self.title}, lungs only", self.config, overrides=overrides)


def _paper1(config: str, *overrides: str, splits: int = 1) -> Row:
    model, _, source = config.rpartition("_")
    if model in published.ACCURACY_1:
        title, accuracies, _ = published.ACCURACY_1[model]
        accuracy = accuracies[published.SETS.index(source)]
    else:
        title, accuracy = published.TABLE_11[config]
    stand_in = "" if source == "d1" else " stand-in"
    return Row(f"{title}, {source.upper()}{stand_in}", config, accuracy, splits, overrides)


def _paper2(config: str, *overrides: str) -> Row:
    title, accuracy, *_ = published.NETWORKS_2[config]
    return Row(title, config, accuracy, 1, overrides)


_BY_IMAGE, _ON_D2 = ("split.by=image",), ("split.by=image", "data.source=d2")
_D1, _D2, _ = published.ACCURACY_1["attn_vgg16"][1]
_TWENTY_EPOCHS, _TWELVE_EPOCHS = "train.epochs=20", "train.epochs=12"
_LIKE_ITS_RIVALS = (_TWELVE_EPOCHS, "train.batch_size=10")
# On the stand-in, these epochs are the 2,580 steps of ten on the paper's set.
_RENET1_LONG = _paper2("renet1", "train.epochs=76")._replace(title="The same, at the paper's steps")
_POOLING = {"average": "average pools only", "max": "max pools only", "strided": "strides"}

ATTENTION = {
    "attn_vgg16_d1_short": _paper1("attn_vgg16_d1", *_LIKE_ITS_RIVALS),
    "conv_only_vgg16_d1_short": _paper1("conv_only_vgg16_d1", *_LIKE_ITS_RIVALS),
}
RIVALS_1 = {
    f"{model}_d1": _paper1(f"{model}_d1", _TWELVE_EPOCHS)
    for model in published.ACCURACY_1
    if model != "attn_vgg16"
}
RENETS = {config: _paper2(config) for config in published.RENETS}
RIVALS_2 = {config: _paper2(config) for config in published.NETWORKS_2 if config not in RENETS}
POOLING = {
    f"renet2_{kind}": Row(f"COVID-RENet-2 with {words}", f"renet2_{kind}")
    for kind, words in _POOLING.items()
}

# Each table of the page, and its rows under the names of their result files.
TABLES = {
    "recipes": {
        "texture_d1_image": Row("texture, D1 by image", "texture", _D1, 5, _BY_IMAGE),
        "texture_d1_patient": Row("texture, D1 by patient", "texture", None, 5),
        "texture_d2_image": Row("texture, D2 stand-in by image", "texture", _D2, 2, _ON_D2),
    },
    "paper1": {
        "attn_vgg16_d1": _paper1("attn_vgg16_d1", _TWENTY_EPOCHS, splits=5),
        **{
            config: _paper1(config, _TWENTY_EPOCHS)
            for config in (
                "attn_only_vgg16_d1",
                "conv_only_vgg16_d1",
                "attn_vgg16_d2",
                "attn_vgg16_d3",
            )
        },
    },
    "comparison1": ATTENTION | RIVALS_1,
    "paper2": {**RENETS, "renet1_long": _RENET1_LONG},
    "comparison2": RIVALS_2 | POOLING,
    "lungs": {
        "attn_vgg16_d1_lungs": ATTENTION["attn_vgg16_d1_short"].on_lungs(),
        "renet2_lungs": RENETS["renet2"].on_lungs(),
    },
}
ROWS = {name: row for rows in TABLES.values() for name, row in rows.items()}
