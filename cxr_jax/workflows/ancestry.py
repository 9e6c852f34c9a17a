"""Starting from what an earlier run or an export has learnt."""

import dataclasses
import functools
import hashlib
import logging
from pathlib import Path
from typing import Self

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from cxr_jax.errors import UserError
from cxr_jax.inference.fingerprints import Fingerprints
from cxr_jax.inference.predictor import Predictor
from cxr_jax.inference.restoring import export_record, is_export, restore
from cxr_jax.inference.seen import seen_pictures
from cxr_jax.models.pretrained.initial import Pretrained, is_trained_model, load_pretrained
from cxr_jax.models.pretrained.porter import Flat, variable_shapes
from cxr_jax.models.pretrained.weights import WeightsOrigin
from cxr_jax.models.spec import ModelSpec
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import Settings

log = logging.getLogger(__name__)

EARLIER_MODEL = "an earlier cxr-jax model"


def _is_backbone(key: str) -> bool:
    return key.split("/")[1] == "backbone"


def _digest(variables: Flat) -> str:
    digest = hashlib.sha256()
    for key in sorted(variables):
        digest.update(np.ascontiguousarray(variables[key]).data)
    return digest.hexdigest()


@dataclasses.dataclass(frozen=True)
class Ancestor:
    """The run or export that `model.weights` names."""

    path: str

    @classmethod
    def named_by(cls, settings: Settings) -> Self | None:
        return cls(settings.model.weights) if is_trained_model(settings.model.weights) else None

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return restore(self.path)

    @functools.cached_property
    def pictures(self) -> Fingerprints:
        return seen_pictures(self.path)

    def _was_frozen(self) -> bool:
        if is_export(self.path):
            return export_record(Path(self.path)).get("frozen_backbone", False)
        run = RunFolder(self.path)
        finetuning = run.record().finetuning
        return not finetuning.kept if finetuning else run.settings().model.freeze_backbone

    def _fitting_variables(self, spec: ModelSpec) -> Flat:
        """Its backbone, and its head too if that gives the same classes from the same layers."""
        held = flatten_dict(jax.device_get(self._predictor.variables), sep="/")
        shapes = variable_shapes(spec.build(), spec.preprocessing.size)
        fitting = {
            key: held[key] for key in shapes if key in held and held[key].shape == shapes[key]
        }
        own = self._predictor.spec
        if len(fitting) == len(shapes) and (own.task, own.head) == (spec.task, spec.head):
            return fitting
        backbone = list(filter(_is_backbone, shapes))
        if not backbone or not set(backbone) <= set(fitting):
            raise UserError(
                f"{self.path} holds a model {own.name}, whose weights do not fit {spec.name}. Add "
                f"--config.model.name={own.name}, or start from a run of this model."
            )
        return {key: fitting[key] for key in backbone}

    def shape(self, spec: ModelSpec) -> ModelSpec:
        """`spec` with the backbone's own sizes and normalisation, if it is the same model."""
        own = self._predictor.spec
        if own.name == spec.name:
            backbone = {**spec.fields.get("backbone", {}), **own.fields.get("backbone", {})}
            if "patch_share" in backbone:  # which follows the focus, and not the weights
                backbone["patch_share"] = spec.fields["backbone"]["patch_share"]
            fields = {**spec.fields, "backbone": backbone} if backbone else spec.fields
            spec = dataclasses.replace(spec, fields=fields)
        normalisation = own.preprocessing.normalisation
        preprocessing = dataclasses.replace(spec.preprocessing, normalisation=normalisation)
        return dataclasses.replace(spec, preprocessing=preprocessing)

    def weights_for(self, spec: ModelSpec) -> Pretrained:
        own = self._predictor.spec
        variables = self._fitting_variables(spec)
        if self._was_frozen():
            log.warning(
                "The backbone in %s was frozen and learnt nothing there. To carry over what a set "
                "teaches, train on it with --config finetune.",
                self.path,
            )
        origin = WeightsOrigin(own.name, EARLIER_MODEL, "its author's", _digest(variables))
        return Pretrained(variables, (*own.weights, origin))


def starting_weights(spec: ModelSpec, settings: Settings) -> Pretrained:
    """What `model.weights` provides."""
    if ancestor := Ancestor.named_by(settings):
        return ancestor.weights_for(spec)
    return load_pretrained(spec.build(), spec.name, settings.model.weights)
