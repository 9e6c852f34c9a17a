"""Settling the keys whose default depends on whether the labels are classes or findings."""

from cxr_jax.config import make_settings
from cxr_jax.data.loading import label_kind
from cxr_jax.models.pretrained.initial import own_checkpoint
from cxr_jax.models.registry import CHEST_HEAD, DEFAULT_HEAD, LUNG_HEAD, find_architecture
from cxr_jax.settings import Settings

_OPEN = {"data.focus": "auto", "augment.copies": -1}
_FOR_CLASSES = {"data.focus": "lungs", "augment.copies": 1}
# Many findings lie at the heart or the bases, and their sets are large.
_FOR_FINDINGS = {"data.focus": "chest", "augment.copies": 0}
_SIZE_FOR_FINDINGS = 224


def suited_to_labels(settings: Settings) -> Settings:
    """The settings with no key left open. One finding that is picked alone counts as findings."""
    model, data = settings.model, settings.data
    given = {"data.focus": data.focus, "augment.copies": settings.augment.copies}
    open_keys = [name for name, value in given.items() if value == _OPEN[name]]
    architecture = find_architecture(model.name)
    reads_patches = architecture and architecture.head == LUNG_HEAD and model.head == DEFAULT_HEAD
    if not (open_keys or reads_patches):
        return settings
    if label_kind(data.source, data) == "classes":
        return make_settings(settings, {name: _FOR_CLASSES[name] for name in open_keys})
    changes = {name: _FOR_FINDINGS[name] for name in open_keys}
    if reads_patches:
        changes["model.head"] = CHEST_HEAD
        if not (data.image_size or own_checkpoint(model.name, model.weights)):
            changes["data.image_size"] = _SIZE_FOR_FINDINGS
    return make_settings(settings, changes)
