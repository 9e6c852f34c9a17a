"""Everything but the variables that it takes to run a model again, as data that a run stores."""

import dataclasses
from typing import Self

import flax.linen as nn

from cxr_jax.files import Json
from cxr_jax.models.backbones.lung_trunk import LUNG_SHARE, LungTrunk
from cxr_jax.models.chest_head import ChestHead, gain_for
from cxr_jax.models.lung_head import LungHead
from cxr_jax.models.network import Network
from cxr_jax.models.precision import scoring_precision
from cxr_jax.models.pretrained.initial import own_checkpoint
from cxr_jax.models.pretrained.weights import IMAGENET, WeightsOrigin
from cxr_jax.models.registry import DEFAULT_HEAD, create_model, find_architecture
from cxr_jax.preprocess.preprocessing import Normalisation, Preprocessing
from cxr_jax.settings import DataSettings, ModelSettings, Settings
from cxr_jax.tasks import Task, stored_task

_USUAL_SIZE = 224  # for a whole model that a user registered


def preprocessing_for(model: ModelSettings, data: DataSettings) -> Preprocessing:
    if folder := own_checkpoint(model.name, model.weights):
        size, normalisation = folder.size, Normalisation(folder.mean, folder.std)
    elif architecture := find_architecture(model.name):
        size, normalisation = architecture.size, architecture.normalisation
    else:
        size, normalisation = _USUAL_SIZE, IMAGENET
    return Preprocessing(data.image_size or size, normalisation, data.focus)


def _fields(settings: Settings, task: Task, preprocessing: Preprocessing) -> dict[str, Json]:
    """Where the backbone and the head differ from their defaults, to suit the weights and the data."""
    model = settings.model
    network = create_model(model.name, len(task.classes), head=model.head)
    if not isinstance(network, Network):
        return {}
    folder = own_checkpoint(model.name, model.weights)
    backbone = dict(folder.fields) if folder else {}
    patch_share = LUNG_SHARE if preprocessing.focus == "lungs" else 1.0
    if isinstance(network.backbone, LungTrunk):
        backbone.update(preprocessing.normalisation._asdict(), patch_share=patch_share)
    head: Json = {}
    if isinstance(network.head, LungHead):
        normal = task.normal_class(settings.report.positive)
        head["normal"] = None if normal is None else task.classes.index(normal)
        head["patch_share"] = patch_share
    if isinstance(network.head, ChestHead):
        head["gain"] = gain_for(task)
    return {name: own for name, own in (("backbone", backbone), ("head", head)) if own}


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    name: str
    head: str
    task: Task
    preprocessing: Preprocessing
    weights: tuple[WeightsOrigin, ...] = ()  # what training started from
    fields: dict[str, Json] = dataclasses.field(default_factory=dict)  # of its backbone and head
    precision: str = "float32"  # of its frozen features and its predictions

    @classmethod
    def of(cls, settings: Settings, task: Task, preprocessing: Preprocessing) -> Self:
        """Names the default head, so that a later change of the default leaves this run alone."""
        model = settings.model
        architecture = find_architecture(model.name)
        head = architecture.head if architecture and model.head == DEFAULT_HEAD else model.head
        fields = _fields(settings, task, preprocessing)
        network = create_model(model.name, len(task.classes), head=model.head)
        precision = scoring_precision(settings.train.precision, network)
        return cls(model.name, head, task, preprocessing, fields=fields, precision=precision)

    def build(self, *, freeze_backbone: bool = False) -> nn.Module:
        classes = len(self.task.classes)
        model = create_model(self.name, classes, head=self.head, freeze_backbone=freeze_backbone)
        parts = {name: getattr(model, name).clone(**own) for name, own in self.fields.items()}
        return model.clone(**parts) if parts else model

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "head": self.head,
            "task": self.task.kind,
            "classes": list(self.task.classes),
            "preprocessing": self.preprocessing.to_json(),
            "weights": [dataclasses.asdict(origin) for origin in self.weights],
            "fields": self.fields,
            "precision": self.precision,
        }

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        """Fails on a key that it does not know, which it could only misread."""
        fields = dict(stored)
        task = stored_task(fields.pop("task"), fields.pop("classes"))
        preprocessing = Preprocessing.from_json(fields.pop("preprocessing"))
        weights = tuple(WeightsOrigin(**origin) for origin in fields.pop("weights"))
        return cls(task=task, preprocessing=preprocessing, weights=weights, **fields)
