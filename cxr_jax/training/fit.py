"""Taking a model through the stages of its recipe."""

import contextlib
import dataclasses
import functools
import logging
import threading
from collections.abc import Sequence

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.groups import person_numbers
from cxr_jax.data.splits import NO_FOLD, Split
from cxr_jax.errors import Interrupted
from cxr_jax.models.heads import SCALING
from cxr_jax.models.network import Variables
from cxr_jax.models.pretrained.initial import initial_variables
from cxr_jax.models.spec import ModelSpec
from cxr_jax.runs.checkpoints import Checkpoint, Tree
from cxr_jax.tasks.calibration import OUT_OF_FOLD, VALIDATION, Calibration, HeldOut
from cxr_jax.training import hosts
from cxr_jax.training.adapters import merged, with_adapters, without_adapters
from cxr_jax.training.copies import with_copies
from cxr_jax.training.feature_table import FeatureTable
from cxr_jax.training.features import FeatureExtractor, part_of
from cxr_jax.training.feeding import feature_feed, view_feed
from cxr_jax.training.frozen_heads import FrozenHeads, TrainedHead, fold_masks, scaled_heads
from cxr_jax.training.loop import Examples, Trainer, Validation
from cxr_jax.training.recorder import Recorder, check_finite
from cxr_jax.training.scores import BY_AUC, judge_finetuning
from cxr_jax.training.signals import stop_requests
from cxr_jax.training.stages import Recipe, Stage
from cxr_jax.training.step import State, replicate, to_host
from cxr_jax.training.stored_state import state_from_checkpoint

log = logging.getLogger(__name__)

_HOSTS_AGREE_EVERY = 8  # dispatches


class Fit:
    """One recipe on one split, from the model's initial variables or from a checkpoint."""

    def __init__(
        self,
        data: Dataset,
        split: Split,
        spec: ModelSpec,
        recipe: Recipe,
        start: Variables,
        also_wanted: Sequence[np.ndarray] = (),
    ) -> None:
        """Of `start`, the backbone is all that stages other than the main one use.

        `also_wanted` names `refitted_heads` that the caller will ask for, which the refit then
        trains beside its own.
        """
        self._data, self._split = data, split
        self._enlarged = with_copies(data, split, recipe)
        self._spec, self._recipe = spec, recipe
        self._class_weights = self._enlarged.class_weights(spec.task, recipe.main)
        self._start = start
        self._recorder: Recorder | None = None
        self._stop = threading.Event()
        self.learnt = np.isin(split.parts, ("train", "validation"))
        self._also_wanted = also_wanted

    @functools.cached_property
    def features(self) -> FeatureTable:
        """The starting backbone's output for each image."""
        spec = self._spec
        model = spec.build(freeze_backbone=True)
        extractor = FeatureExtractor(model, spec.preprocessing, self._start, spec.precision)
        return extractor.table(self._enlarged.data, with_other_hosts=hosts.are_together())

    @property
    def keeps_backbone(self) -> bool:
        """Whether `features` are those of the trained model too."""
        return self._recipe.main.on_features

    @property
    def last_step(self) -> int:
        main = self._recipe.main
        return main.schedule.epochs * main.steps_per_epoch(self._enlarged.split)

    def trainer(self) -> Trainer:
        """That of the main stage."""
        main, data = self._recipe.main, self._enlarged.data
        feed = feature_feed(self.features) if main.on_features else view_feed(data)
        examples = Examples(feed, self._spec.task.targets(data.labels), self._enlarged.split)
        return Trainer(self._spec, main, examples, self._recipe.seed)

    def _heads_of(self, stage: Stage) -> FrozenHeads:
        backbone = flatten_dict(part_of(self._start, "backbone"), sep="/")
        model, seed = self._spec.build(freeze_backbone=True), self._recipe.seed
        untrained = initial_variables(model, self._spec.preprocessing.size, seed, backbone)
        head = part_of(untrained, "head")
        return FrozenHeads(self._spec, stage, self._enlarged, self.features, head, seed)

    @functools.cached_property
    def refitted_heads(self) -> FrozenHeads:
        assert self._recipe.refit
        return self._heads_of(self._recipe.refit)

    @functools.cached_property
    def _first_head(self) -> TrainedHead:
        assert self._recipe.head_first
        heads = self._heads_of(self._recipe.head_first)
        hosts.wait_for_all()  # each stores the features at its own pace
        return heads.train([self._split.parts == "train"])[0]

    def _on_backbone(self, head: TrainedHead) -> Variables:
        backbone = part_of(self._start, "backbone")
        return unflatten_dict(flatten_dict(backbone) | flatten_dict(head.variables))

    def held_out(self, images: np.ndarray, logits: np.ndarray, description: str) -> HeldOut:
        """`images` is a bool mask of those that `logits` are for."""
        held = self._data.select(np.flatnonzero(images).tolist())
        targets = self._spec.task.targets(held.labels)
        return HeldOut(logits, targets, person_numbers(held.examples), description)

    def held_out_of(self, best: Tree) -> tuple[np.ndarray, HeldOut]:
        """The images that a kept model is calibrated on, and their predictions."""
        if "out_of_fold_logits" in best:
            images = self._split.folds != NO_FOLD
            return images, self.held_out(images, best["out_of_fold_logits"], OUT_OF_FOLD)
        images = self._split.parts == "validation"
        return images, self.held_out(images, best["validation_logits"], VALIDATION)

    def calibration(self, held_out: HeldOut) -> Calibration:
        # Runs from before there were folds were calibrated without a bias, and stay so.
        is_weighted = bool((self._class_weights != 1).any())
        skewed = self._split.has_folds and (is_weighted or bool(self._recipe.painting))
        return Calibration.fit(self._spec.task, held_out, self._recipe.report, skewed=skewed)

    def _keep(self, variables: Variables, **logits: np.ndarray) -> None:
        if self._recorder:
            best = {"variables": {**variables, "params": merged(variables["params"])}, **logits}
            self._recorder.keep(best, self.calibration(self.held_out_of(best)[1]))

    def _first_state(self, trainer: Trainer, resumed: Checkpoint | None) -> State:
        variables, rank = self._start, trainer.stage.adapter_rank
        is_new = hosts.json_from_first(resumed is None)  # all hosts or none ask for the features
        if rank:
            variables = with_adapters(self._on_backbone(self._first_head), rank, self._recipe.seed)
        elif SCALING in variables and is_new:
            learns = np.isin(self._enlarged.split.parts, trainer.stage.parts)[None]
            (variables,) = scaled_heads(trainer.steps.model.head, variables, self.features, learns)
        state = trainer.steps.initial_state(variables)
        return state_from_checkpoint(resumed, state) if resumed else state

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

    def _run_main(self, trainer: Trainer, state: State) -> tuple[State, Validation]:
        """Trains the stage's remaining epochs. Saving the last one is left to the caller."""
        recorder = self._recorder
        while True:
            state = trainer.finish_epoch(state, self._between_steps)
            validation = trainer.validate(state)
            check_finite((validation.scores, validation.logits), int(state.step))
            state = state._replace(totals=replicate(np.zeros(2, np.float32)))
            if recorder and recorder.add_epoch(validation):
                self._keep(to_host(state.variables), validation_logits=validation.logits)
            if int(state.step) == trainer.last_step:
                return state, validation
            if hosts.on_any(self._stop.is_set()):
                raise self._interrupt(state)
            # Where epochs are shorter than a write, as on a GPU, waiting would set the pace.
            if recorder and not recorder.busy:
                recorder.save(state)

    def _tuning_pays(self, frozen_logits: np.ndarray) -> bool:
        recorder = self._recorder
        if not (recorder and recorder.best):
            return hosts.json_from_first(None)
        history = recorder.progress.history
        frozen = self.held_out(self._split.parts == "validation", frozen_logits, VALIDATION)
        tuned = recorder.best["validation_logits"]
        verdict = judge_finetuning(self._spec.task, frozen, tuned, len(history))
        # After an earlier verdict for the frozen model, `best` may still be that one.
        verdict = dataclasses.replace(verdict, tuned_score=max(row[BY_AUC] for row in history))
        recorder.progress.finetuning = dataclasses.asdict(verdict)
        log.info(
            "Validation AUC is %.3f tuned and %.3f frozen, so the %s model is kept.",
            verdict.tuned_score,
            verdict.frozen_score,
            "tuned" if verdict.kept else "frozen",
        )
        return hosts.json_from_first(verdict.kept)

    def _refit(self, validation_logits: np.ndarray) -> None:
        """Keeps a head that learnt from every image outside the test part."""
        heads, folds = self.refitted_heads, self._split.folds
        others = fold_masks(self.learnt, folds) if self._split.has_folds else []
        final, *_ = heads.train([self.learnt, *others, *self._also_wanted])
        logits = {"validation_logits": validation_logits}
        if others:
            logits["out_of_fold_logits"] = heads.out_of_fold(self.learnt, folds)
        self._keep(self._on_backbone(final), **logits)

    def _choose_final(self, validation_logits: np.ndarray) -> None:
        """After the main stage, replaces its best model where the recipe has a better one."""
        if self._recipe.head_first:
            validation_logits = self._first_head.logits[self._split.rows("validation")]
            if self._tuning_pays(validation_logits):
                return
            self._keep(self._on_backbone(self._first_head), validation_logits=validation_logits)
        if self._recipe.refit:
            self._refit(validation_logits)

    def run(self, resumed: Checkpoint | None, recorder: Recorder | None) -> None:
        """Trains to the end of the recipe. Only the first host has a checkpoint and a recorder."""
        self._recorder = recorder
        with contextlib.closing(recorder) if recorder else contextlib.nullcontext():
            hosts.wait_for_all()
            plain = {**self._start, "params": without_adapters(self._start["params"])}
            self._start = hosts.from_first(plain)  # each host computes features from it
            trainer = self.trainer()
            state = self._first_state(trainer, resumed)
            hosts.wait_for_all()
            state = replicate(hosts.from_first(state))
            if not any(stage.head_only for stage in self._recipe.stages):
                self._start = {}  # a copy of every weight, which nothing needs any more
            if recorder:
                recorder.start_clock()
            with stop_requests() as self._stop:
                state, validation = self._run_main(trainer, state)
                self._choose_final(validation.logits)
                if hosts.on_any(self._stop.is_set()):
                    raise self._interrupt(state)
                if recorder:
                    recorder.save(state)
        self._recorder = None  # and with it the best weights, before the results take their memory
