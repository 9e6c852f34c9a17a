import json

import pytest

from cxr_jax import UserError, create_model, load_config, make_config
from cxr_jax.config import bundled_configs, make_settings


def test_every_bundled_config_loads_and_round_trips():
    for name in bundled_configs():
        config = load_config(name)
        assert make_config(json.loads(json.dumps(config.to_dict()))) == config
        assert create_model(config.model.name, 2, head=config.model.head).head.num_classes == 2


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.epoch", "3", "Did you mean train.epochs"),
        ("train.epochs", "3.5", "whole number"),
        ("train.epochs", "0", "above 0"),
        ("train.learning_rate", "nan", "above 0"),
        ("augment.shift", "20", "under 1"),
        ("split.by", "patients", "Did you mean patient"),
        ("data.skip_bad_files", "maybe", "true or false"),
    ],
)
def test_bad_settings_name_the_key_and_the_remedy(key, value, message):
    with pytest.raises(UserError, match=message):
        load_config("demo", {key: value})


@pytest.mark.parametrize(
    ("name", "overrides", "unit"),
    [
        ("attn_vgg16_d2", {}, "image"),
        ("attn_vgg16_d2", {"data.source": "mine.csv"}, "patient"),
        ("attn_vgg16_d2", {"split.by": "patient"}, "patient"),
        ("finetune", {"data.source": "d1"}, "patient"),
        ("finetune", {"data.source": "d1", "split.by": "image"}, "image"),
    ],
)
def test_only_a_papers_own_set_is_split_by_image_by_default(name, overrides, unit):
    assert make_settings(load_config(name, overrides)).split_unit == unit
