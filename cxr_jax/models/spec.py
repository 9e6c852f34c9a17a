"""Everything but the variables that it takes to run a model again, as data that a run stores."""

import dataclasses
from typing import Self

import flax.linen as nn

from cxr_jax.files import Json
from cxr_jax.models.pretrained.weights import IMAGENET, WeightsOrigin
from cxr_jax.models.registry import DEFAULT_HEAD, create_model, find_architecture
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.settings import DataSettings, ModelSettings
from cxr_jax.tasks import Task, stored_task


def preprocessing_for(model: ModelSettings, data: DataSettings) -> Preprocessing:
    architecture = find_architecture(model.name)
    normalisation = architecture.normalisation if architecture else IMAGENET
    return Preprocessing(data.image_size, normalisation)


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    name: str
    head: str
    task: Task
    preprocessing: Preprocessing
    weights: tuple[WeightsOrigin, ...] = ()  # what training started from

    @classmethod
    def of(cls, model: ModelSettings, task: Task, preprocessing: Preprocessing) -> Self:
        """Names the default head, so that a later change of the default leaves this run alone."""
        architecture = find_architecture(model.name)
        head = architecture.head if architecture and model.head == DEFAULT_HEAD else model.head
        return cls(model.name, head, task, preprocessing)

    def build(self, *, freeze_backbone: bool = False) -> nn.Module:
        classes = len(self.task.classes)
        return create_model(self.name, classes, head=self.head, freeze_backbone=freeze_backbone)

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "head": self.head,
            "task": self.task.kind,
            "classes": list(self.task.classes),
            "preprocessing": self.preprocessing.to_json(),
            "weights": [dataclasses.asdict(origin) for origin in self.weights],
        }

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        """Fails on a key that it does not know, which it could only misread."""
        fields = dict(stored)
        task = stored_task(fields.pop("task"), fields.pop("classes"))
        preprocessing = Preprocessing.from_json(fields.pop("preprocessing"))
        weights = tuple(WeightsOrigin(**origin) for origin in fields.pop("weights"))
        return cls(task=task, preprocessing=preprocessing, weights=weights, **fields)
