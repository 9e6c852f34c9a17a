"""Reasons to distrust a result, each with its evidence and what to do. The gravest come first."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from cxr_jax.evaluation.alarms import collapse, decisions, shortcuts
from cxr_jax.evaluation.alarms.alarm import Alarm
from cxr_jax.files import Json

_OF_TRAINING_DATA = (shortcuts.SHORTCUT, shortcuts.CLASS_COLUMN)


def _as_json(alarms: Iterable[Alarm | None]) -> list[Json]:
    return [alarm._asdict() for alarm in alarms if alarm]


def _of_folds(metrics: Json, nameable: Collection[str]) -> Iterator[Alarm | None]:
    """Where each fold is another site, one site's failure must not hide in the pooled result."""
    for number, fold in enumerate(metrics["folds"], 1):
        place = f"in fold {number}"
        if fold["name"] in nameable:
            place = f"where {metrics['by']!r} is {fold['name']!r}"
        yield collapse.against_held_out(fold, place)
        yield decisions.one_class(fold, place)


def _of_predictions(metrics: Json, nameable: Collection[str]) -> Iterator[Alarm | None]:
    if metrics.get("by"):
        yield from _of_folds(metrics, nameable)
        return
    if metrics["scored_on"] == "other data":
        yield collapse.against_own_results(metrics)
    elif metrics["scored_on"] == "test" and metrics["split"]["ready_made"]:
        yield collapse.against_held_out(metrics, "on the test part")
    yield decisions.one_class(metrics)


def alarms_of(
    metrics: Json,
    audit: Json,
    *,
    inherited: Sequence[Json] = (),
    nameable: Collection[str] = (),
) -> list[Json]:
    """For the content of a metrics.json, and of the audit of the same set.

    On other data, `inherited` are the model's own alarms: those about its training data still hold.
    `nameable` are the names of folds that a shared page may show.
    """
    alarms = list(_of_predictions(metrics, nameable))
    if metrics["scored_on"] == "other data":
        alarms += [Alarm(**alarm) for alarm in inherited if alarm["kind"] in _OF_TRAINING_DATA]
        alarms += shortcuts.of_other_data(audit)
    else:
        alarms += shortcuts.of_training_data(audit, metrics["focus"])
    alarms.append(decisions.few_positives(metrics["decision"]))
    alarms.append(shortcuts.heat_outside_lungs(metrics))
    return _as_json(alarms)


def alarms_without_results(audit: Json | None, focus: str, decision: Json) -> list[Json]:
    """What can be said of a model that has not been scored."""
    of_data = shortcuts.of_training_data(audit, focus) if audit else []
    return _as_json([*of_data, decisions.few_positives(decision)])


def with_new_decision(alarms: Sequence[Json], decision: Json) -> list[Json]:
    """A model's own alarms, once its thresholds have been set anew."""
    kept = [alarm for alarm in alarms if alarm["kind"] != decisions.FEW_POSITIVES]
    return kept + _as_json([decisions.few_positives(decision)])
