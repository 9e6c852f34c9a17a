"""The content of run.json."""

import dataclasses
from typing import Self

from cxr_jax.data.dataset import DataSummary
from cxr_jax.data.splits import SplitSummary
from cxr_jax.files import Json
from cxr_jax.models.spec import ModelSpec
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks.calibration import Calibration

# Raise it when a release would read the same source as other examples or pixels.
READER_VERSION = 2


@dataclasses.dataclass(frozen=True)
class Finished:
    """The model that a run's results describe. It stays the run's model until they are replaced."""

    step: int
    report: ReportSettings
    calibration: Calibration


@dataclasses.dataclass(frozen=True)
class Finetuning:
    """How the tuned backbone did against the frozen one, on the validation part."""

    kept: bool  # whether the run's model is the tuned one
    frozen_score: float
    tuned_score: float
    criterion: str
    epochs: int
    standard_error: float  # of their difference, which the gain must exceed


@dataclasses.dataclass(frozen=True)
class RunRecord:
    model: ModelSpec
    data: DataSummary
    split: SplitSummary
    class_weights: list[float]
    refit: bool
    painted: bool = False  # whether it also learnt from painted opacities
    # These four describe the call that last trained it.
    precision: str = ""
    devices: str = ""
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    command: str = ""
    reader_version: int = READER_VERSION
    result: Finished | None = None
    finetuning: Finetuning | None = None

    def to_json(self) -> Json:
        return {**dataclasses.asdict(self), "model": self.model.to_json()}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        fields = {name: value for name, value in stored.items() if name != "format_version"}
        fields["model"] = ModelSpec.from_json(fields["model"])
        fields["data"] = DataSummary(**fields["data"])
        fields["split"] = SplitSummary(**fields["split"])
        if result := fields["result"]:
            calibration = Calibration.from_json(result["calibration"])
            report = ReportSettings(**result["report"])
            fields["result"] = Finished(result["step"], report, calibration)
        if finetuning := fields.get("finetuning"):
            fields["finetuning"] = Finetuning(**finetuning)
        return cls(**fields)
