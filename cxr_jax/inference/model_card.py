"""An export's README.md, made from its record alone."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from cxr_jax.data.sources import NAMES
from cxr_jax.evaluation.cells import cell_of
from cxr_jax.evaluation.headline import Figure, disease_headline, figures_by_disease, headline_of
from cxr_jax.files import Json, write_text
from cxr_jax.inference import markdown
from cxr_jax.inference.description import own_results
from cxr_jax.inference.markdown import text
from cxr_jax.inference.site_calibration import describe_calibration
from cxr_jax.preprocess.preprocessing import LUNGS_ONLY
from cxr_jax.tasks import stored_task
from cxr_jax.tasks.decision import BALANCED, FIXED, LARGEST, NEVER

CARD_FILE = "README.md"

_SEAL = "<!-- cxr-jax replaces this card only while the text above has the SHA-256 {} -->\n"
_OPENING = """\
# Chest X-ray classifier

For research only. This is not a medical device, and must not guide anyone's care.
It may have learnt how its training images were acquired rather than what they show,
so test it on your own data before you rely on any figure here."""
_USE = "Load it with `cxr_jax.restore(FOLDER)`, or run `cxr-jax predict FOLDER IMAGE`."
_USE_WITHOUT_JAX = "Without JAX: `pip install ai-edge-litert numpy pillow pydicom`, then `python predict.py IMAGE`."
_SEES = {"lungs": "the lungs", "chest": "the chest around the lungs", "whole": "the whole image"}
_FINGERPRINTS = (
    "model.json holds these figures in full, the training settings, and one-way fingerprints of the "
    "pictures that the model has seen, so that `cxr-jax evaluate` leaves those out. It holds no "
    "pixels, paths or patient ids, so an evaluation cannot check whether a patient was seen."
)


def _summary(record: Json) -> Iterator[str]:
    model = record["model"]
    preprocessing = model["preprocessing"]
    answer = "a risk for each of the findings" if model["task"] == "findings" else "one of"
    yield (
        f"The model is {text(model['name'])}. It sees {_SEES[preprocessing['focus']]} of a frontal "
        f"chest film at {preprocessing['size']} pixels, and gives {answer} "
        f"{text(', '.join(map(repr, model['classes'])))}."
    )
    if finding := record["data"].get("picked_finding"):
        yield f"The classes 1 and 0 stand for the presence and absence of {text(finding)}."
    if preprocessing["focus"] == "lungs":
        yield LUNGS_ONLY
    yield _USE
    if "predict.py" in record["extras"]:
        yield _USE_WITHOUT_JAX


def _alarms(alarms: Sequence[Json]) -> str:
    """The advice is in our own words alone, and marks commands as code."""
    return markdown.bullets(
        f"**{text(alarm['title'])}.** {text(alarm['evidence'])} {alarm['advice']}"
        for alarm in alarms
    )


def _counted(counts: dict[str, int]) -> str:
    return text(", ".join(f"{name} ({count:,})" for name, count in counts.items()))


def _population(data: Json, population: Json | None) -> str:
    patients = f"of {data['patients']:,} patients" if data["patients"] else "(patients unknown)"
    items = [
        f"{data['images']:,} images {patients}",
        f"Images by label: {_counted(data['counts'])}",
    ]
    if data["source"] in NAMES:
        items.insert(0, text(f"The set {data['source']} ({data['origin']})"))
    traits = population or dict.fromkeys(("age", "sex", "view"))
    items += [f"Images by {name}: {_counted(own)}" for name, own in traits.items() if own]
    if unknown := [name for name, own in traits.items() if not own]:
        items.append(f"Not recorded, or of too few patients to give: {', '.join(unknown)}")
    return markdown.bullets(items)


def _rule(decision: Json) -> str:
    rule, aim = decision["rule"], decision["aim"]
    if rule == LARGEST:
        return "The likeliest answer is given."
    if rule == FIXED:
        return "The threshold was chosen by the model's author."
    goal = "the best mean recall" if rule == BALANCED else f"a {rule} of {aim:.0%}"
    return f"The decision aims at {goal}. It was set on {text(decision['fitted_on'])}."


def _decision(record: Json) -> Iterator[str]:
    model, decision = record["model"], record["calibration"]["decision"]
    task = stored_task(model["task"], model["classes"])
    yield _rule(decision)
    if not decision["cutoffs"]:
        return
    if task.diseases(decision["positive"]):
        title = "Called from a risk of"
    else:
        title = "Cutoff"
        yield "The class whose risk is the largest multiple of its cutoff is called."
    rows = [
        [
            name,
            "never called" if cutoff == NEVER else f"{cutoff:.3g}",
            decision["patients"].get(name, 0),
        ]
        for name, cutoff in decision["cutoffs"].items()
    ]
    yield markdown.table(["Label", title, "Patients with it that this rests on"], rows)


def _cell(figure: Figure) -> str:
    return "not defined" if figure.value is None else str(cell_of(figure))


def _figures(results: Json) -> Iterator[str]:
    headline = headline_of(results)
    yield markdown.table([figure.title for figure in headline], [list(map(_cell, headline))])
    if results.get("operating_point"):
        return
    headlines = {name: disease_headline(own) for name, own in figures_by_disease(results).items()}
    if headlines:
        titles = [figure.title for figure in next(iter(headlines.values()))]
        rows = [[name, *map(_cell, figures)] for name, figures in headlines.items()]
        yield markdown.table(["Label", *titles], rows)


def _refused(results: Json) -> str:
    count = (results.get("refused") or {}).get("n")
    return (
        f" Another {count:,} seemed to be no frontal chest films, and were not scored."
        if count
        else ""
    )


def _own_results(record: Json) -> Iterator[str]:
    results = own_results(record)
    if not results:
        yield "It has none: it had no test part, or was exported before it was scored."
        return
    basis = f"On its test part of {results['n']:,} images, with 95% intervals."
    if results["scored_on"] == "cross-validation":
        unit = text(repr(results["by"])) if results.get("by") else "patient"
        basis = (
            f"From cross-validation by {unit} on {results['n']:,} images, with 95% intervals. This "
            "model was then trained on all of them."
        )
    if record.get("calibrated"):
        basis += " These figures are from before the calibration."
    yield basis + _refused(results)
    yield from _figures(results)


def _evaluation(record: Json, number: int, entry: Json) -> Iterator[str]:
    results = entry["results"]
    yield f"### {number}. {text(entry['name'] or 'An unnamed set')}"
    note = f"Run on {entry['time'][:10]}"
    if entry["state"] != record.get("state", ""):
        note += ", before the model was last trained or calibrated"
    if results["decision"]["rule"] == FIXED:
        note += f", at a threshold of {results['decision']['aim']:g}"
    yield f"{note}.{_refused(results)}"
    yield _population(results["data"], entry["population"])
    yield from _figures(results)
    # Those that come with the model are at the top of the card already.
    if alarms := [alarm for alarm in results["alarms"] if alarm not in record.get("alarms", ())]:
        yield _alarms(alarms)


def _licence(record: Json) -> Iterator[str]:
    origins = record["model"]["weights"]
    if origins:
        yield "It began from these weights, whose licences still apply."
        rows = [[origin["name"], origin["origin"], origin["licence"]] for origin in origins]
        yield markdown.table(["Weights", "Origin", "Licence"], rows)
    elif record["initial_weights"] == "none":
        yield "It began from random weights, so no other weights' licence applies."
    else:
        yield "It began from pretrained weights, whose origin was not recorded. Their licence applies."
    yield "The terms of its training images may limit its use too."


def _blocks(record: Json, evaluations: Sequence[Json]) -> Iterator[str]:
    yield _OPENING
    yield from _summary(record)
    yield "## Alarms"
    alarms = record.get("alarms")
    if alarms is None:
        yield "The release that trained this model did not look for any."
    else:
        yield _alarms(alarms) or "None was raised on its own data."
    yield "## Population"
    yield _population(record["data"], record.get("population"))
    split = record["split"]
    yield (
        f"Of these images, {split['train'] + split['validation']:,} were for training and "
        f"validation, and {split['test']:,} were held out as a test."
    )
    yield "## Decision"
    yield from _decision(record)
    if calibrated := record.get("calibrated"):
        yield "## Calibration to a new site"
        opening, *details = map(text, describe_calibration(calibrated))
        yield opening
        yield _population(calibrated["data"], calibrated["population"])
        yield from details
    yield "## Results on its own data"
    yield from _own_results(record)
    yield "## Outside evaluations"
    if evaluations:
        yield "These are all that are on record, good or bad, with 95% intervals."
    else:
        yield "None is on record, so nothing is known of how it does at another site."
    for number, entry in enumerate(evaluations, 1):
        yield from _evaluation(record, number, entry)
    yield "## Licence"
    yield from _licence(record)
    yield "## What this folder holds"
    yield _FINGERPRINTS
    if not record["fingerprints"]["trained"]["complete"]:
        yield "It comes from an export without fingerprints, whose training pictures are unknown."


def _seal(body: str) -> str:
    return _SEAL.format(hashlib.sha256(body.encode(errors="backslashreplace")).hexdigest())


def write_card(folder: Path, record: Json, evaluations: Sequence[Json]) -> None:
    body = "\n\n".join(_blocks(record, evaluations)) + "\n\n"
    write_text(folder / CARD_FILE, body + _seal(body))


def is_untouched(card: Path) -> bool:
    """Whether the card is as we wrote it."""
    with contextlib.suppress(OSError, UnicodeError):
        lines = card.read_text("utf-8").splitlines(keepends=True)
        return lines[-1:] == [_seal("".join(lines[:-1]))]
    return False
