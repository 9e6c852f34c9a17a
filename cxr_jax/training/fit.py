"""Taking a model through the stages of its recipe."""

import contextlib
import functools
import threading

import numpy as np
from flax.traverse_util import flatten_dict

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.groups import person_numbers
from cxr_jax.data.splits import Split
from cxr_jax.errors import Interrupted
from cxr_jax.models.heads import SCALING
from cxr_jax.models.network import Variables
from cxr_jax.models.pretrained.initial import initial_variables
from cxr_jax.models.spec import ModelSpec
from cxr_jax.runs.checkpoints import Checkpoint
from cxr_jax.tasks.calibration import VALIDATION, Calibration, HeldOut
from cxr_jax.training import hosts
from cxr_jax.training.copies import with_copies
from cxr_jax.training.feature_table import FeatureTable
from cxr_jax.training.features import FeatureExtractor, backbone_of
from cxr_jax.training.feeding import feature_feed, view_feed
from cxr_jax.training.loop import Examples, Trainer, Validation
from cxr_jax.training.recorder import Recorder, check_finite
from cxr_jax.training.signals import stop_requests
from cxr_jax.training.stages import Recipe, Stage
from cxr_jax.training.step import State, replicate, to_host
from cxr_jax.training.stored_state import state_from_checkpoint

_HOSTS_AGREE_EVERY = 8  # dispatches


class Fit:
    """One recipe on one split, from the model's initial variables or from a checkpoint."""

    def __init__(
        self, data: Dataset, split: Split, spec: ModelSpec, recipe: Recipe, start: Variables
    ) -> None:
        """Of `start`, a frozen backbone is all that later stages use."""
        self._data, self._split = with_copies(data, split, recipe)
        self._spec, self._recipe = spec, recipe
        self._model = spec.build(freeze_backbone=recipe.stages[0].head_only)
        self._start = start
        self._recorder: Recorder | None = None
        self._stop = threading.Event()

    @functools.cached_property
    def features(self) -> FeatureTable:
        """The starting backbone's output for each image."""
        extractor = FeatureExtractor(self._model, self._spec.preprocessing, self._start)
        return extractor.table(self._data)

    @property
    def keeps_backbone(self) -> bool:
        """Whether `features` are those of the trained model too."""
        return all(stage.on_features for stage in self._recipe.stages)

    @property
    def last_step(self) -> int:
        first = self._recipe.stages[0]
        return first.schedule.epochs * first.steps_per_epoch(self._split)

    def trainer(self, stage: Stage) -> Trainer:
        feed = feature_feed(self.features) if stage.on_features else view_feed(self._data)
        examples = Examples(feed, self._spec.task.targets(self._data.labels), self._split)
        return Trainer(self._spec, self._model, stage, examples, self._recipe.seed)

    def _fresh_state(self, trainer: Trainer, variables: Variables) -> State:
        if SCALING in variables:
            scaling = self._model.head.scaling_of(self.features, trainer.rows)
            variables = {**variables, SCALING: {"head": scaling}}
        return trainer.steps.initial_state(variables)

    def _interrupt(self, state: State) -> Interrupted:
        if self._recorder:
            self._recorder.save(state)
        return Interrupted(
            f"Stopped and saved at step {int(state.step)}. The same command resumes."
        )

    def _between_steps(self, state: State, dispatches: int) -> None:
        asking = hosts.layout().hosts == 1 or dispatches % _HOSTS_AGREE_EVERY == 0
        if asking and hosts.on_any(self._stop.is_set()):
            raise self._interrupt(state)
        if self._recorder and self._recorder.overdue:
            self._recorder.save(state)

    def calibration(self, logits: np.ndarray) -> Calibration:
        task = self._spec.task
        held = self._data.select(self._split.rows("validation").tolist())
        patients = person_numbers(held.examples)
        held_out = HeldOut(logits, task.targets(held.labels), patients, VALIDATION)
        return Calibration.fit(task, held_out, self._recipe.report, skewed=False)

    def _keep(self, variables: Variables, validation: Validation) -> None:
        if self._recorder:
            self._recorder.keep(variables, validation.logits, self.calibration(validation.logits))

    def _run_validated(self, trainer: Trainer, state: State) -> tuple[State, Validation]:
        """Trains the stage's remaining epochs. Saving the last one is left to the caller."""
        recorder = self._recorder
        while True:
            state = trainer.finish_epoch(state, self._between_steps)
            validation = trainer.validate(state)
            check_finite((validation.scores, validation.logits), int(state.step))
            state = state._replace(totals=replicate(np.zeros(2, np.float32)))
            if recorder and recorder.add_epoch(validation):
                self._keep(to_host(state.variables), validation)
            if int(state.step) == trainer.last_step:
                return state, validation
            if hosts.on_any(self._stop.is_set()):
                raise self._interrupt(state)
            # Where epochs are shorter than a write, as on a GPU, waiting would set the pace.
            if recorder and not recorder.busy:
                recorder.save(state)

    def _run_unvalidated(self, trainer: Trainer) -> Variables:
        """What all the stage's epochs make of a new head."""
        backbone = flatten_dict(backbone_of(self._start), sep="/")
        size = self._spec.preprocessing.size
        variables = initial_variables(self._model, size, self._recipe.seed, backbone)
        state = replicate(self._fresh_state(trainer, variables))
        while int(state.step) < trainer.last_step:
            state = trainer.finish_epoch(state, lambda *_: None)
        trained = to_host(state.variables)
        check_finite(trained, int(state.step))
        return trained

    def run(self, resumed: Checkpoint | None, recorder: Recorder | None) -> None:
        """Trains to the end of the recipe. Only the first host has a checkpoint and a recorder."""
        first, *later = self._recipe.stages
        self._recorder = recorder
        with contextlib.closing(recorder) if recorder else contextlib.nullcontext():
            hosts.wait_for_all()
            self._start = hosts.from_first(self._start)  # each host computes features from it
            trainer = self.trainer(first)
            state = self._fresh_state(trainer, self._start)
            if resumed:
                state = state_from_checkpoint(resumed, state)
            hosts.wait_for_all()
            state = replicate(hosts.from_first(state))
            if not first.head_only:
                self._start = {}  # a copy of every weight, which nothing needs any more
            with stop_requests() as self._stop:
                state, validation = self._run_validated(trainer, state)
                for stage in later:
                    # The validated model's calibration serves for the one that saw every row.
                    self._keep(self._run_unvalidated(self.trainer(stage)), validation)
                if hosts.on_any(self._stop.is_set()):
                    raise self._interrupt(state)
                if recorder:
                    recorder.save(state)
        self._recorder = None  # and with it the best weights, before the results take their memory
