"""Compare the detectors on a user's classifier and images."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.isolation import isolated
from oodrepro.compute.runtime import choose_device, kept_random_state, seed_on
from oodrepro.core.cells import ATTACKS, MISTAKES, Cell, is_image_set
from oodrepro.core.errors import UserError, unknown
from oodrepro.core.provenance import OWN
from oodrepro.data.catalogue import evaluation_split
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Collection, Location, shuffled_order
from oodrepro.data.splits import train_and_held_out
from oodrepro.detectors.base import readers_of
from oodrepro.detectors.probe import Probe
from oodrepro.evaluation.results import results_in
from oodrepro.evaluation.run import VERIFIERS, Run, is_evaluation, load_run, save_run
from oodrepro.guard.contest import Contest
from oodrepro.guard.outputs import require_writable_file
from oodrepro.guard.own_detector import Choice, MethodSource, choose_method, with_detectors
from oodrepro.guard.own_model import checked_accuracy, open_model, possible_cells
from oodrepro.guard.sizing import IMAGES, encoder_setting, settings_for
from oodrepro.measure.examples import as_examples
from oodrepro.measure.networks import adopted_record, identity
from oodrepro.methods.method import Method, Need
from oodrepro.methods.records import EVALUATED, PRETRAINED
from oodrepro.networks.model import Model
from oodrepro.report.render import render_all

_MODEL = "own_model"
_FEWEST_VALIDATION = _FEWEST_TESTED = 20


def _chosen(kind: str, wanted: Iterable[str] | None, known: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(known if wanted is None else wanted))
    if strange := [name for name in names if name not in known]:
        raise UserError(unknown(kind, strange[0], known))
    return names


def _chosen_methods(wanted: Sequence[MethodSource] | None, has_encoder: bool) -> list[Choice]:
    """No encoder is fetched unasked."""
    known = (*EVALUATED, *PRETRAINED)
    sources = [wanted] if isinstance(wanted, str | type) else wanted
    choices: dict[str, Choice] = {}
    for source in (known if has_encoder else EVALUATED) if sources is None else sources:
        choice = choose_method(source, known)
        # Each gets a folder, and some disks ignore letter case.
        if choices.setdefault(choice.record.name.lower(), choice) != choice:
            raise UserError(f"Two methods are called {choice.record.name}. Rename your class.")
    if not choices:
        raise UserError("No method is named. Name some, or leave the option out to run them all.")
    if has_encoder and choices.keys().isdisjoint(PRETRAINED):
        raise UserError("None of these methods has an encoder. Add pretrained_verifier to them.")
    return list(choices.values())


def _require_replaceable(out: Path) -> None:
    if out.is_file():
        raise UserError(f"{out} is a file. Name a folder to write.")
    if out.exists() and any(out.iterdir()) and not is_evaluation(out):
        raise UserError(f"{out} holds other files. Name a new or an empty folder.")
    require_writable_file(out / "run.json")


def _by_name(collections: Iterable[Collection]) -> dict[str, Collection]:
    """A set is called after its file or folder, and by more of its path where that is taken."""
    named: dict[str, Collection] = {}
    for collection in collections:
        path = Path(os.path.normpath(collection.path.absolute()))
        stem = path.name if path.is_dir() else path.stem
        numbered = (f"{stem[:44]} ({copy})" for copy in itertools.count(2))
        for wish in itertools.chain([stem, path.name, f"{path.parent.name} {stem}"], numbered):
            name = wish[:50].strip(". ").encode(errors="replace").decode()
            taken = (other.lower() for other in (*named, IMAGES))
            if is_image_set(name) and name.lower() not in taken:
                break
        named[name] = collection
    return named


def _class_indices(collection: Collection, names: list[str], classes: Classes) -> NDArray[np.int64]:
    labels = collection.labels(names)
    found = {label: classes.named(label) for label in set(labels)}
    if strange := sorted(label for label in found if found[label] is None):
        raise UserError(f"{collection.path}: {unknown('class', strange[0], classes.names[:20])}")
    return np.array([found[label] for label in labels])


def _cells(methods: Iterable[Method], negatives: Sequence[str]) -> list[Cell]:
    """A method that needs tuning gets FGSM, so that no OOD image is set aside."""
    tunings = {m.name: "adversarial" if "adversarial" in m.validations else "none" for m in methods}
    return [Cell(IMAGES, _MODEL, name, *each) for each in tunings.items() for name in negatives]


def _why_left_out(method: Method, model: Model) -> str:
    return (
        model.obstacle(method.needs)
        or model.obstacle({Need.GRADIENT})
        or "It is tuned on fgsm. Add that to the attacks."
    )


def _publish(finished: Path, out: Path) -> None:
    # Earlier measurements would mix with the new. Anything else of the user's stays.
    shutil.rmtree(out / "measurements", ignore_errors=True)
    for name in load_run(out, toy_data=False).milliseconds:
        (out / VERIFIERS / Path(name).name).unlink(missing_ok=True)
    shutil.copytree(finished, out, dirs_exist_ok=True)


@isolated()
def evaluate(
    model: ModelSource,
    *,
    train: Location,
    id: Location,
    ood: Location | Sequence[Location] = (),
    out: Location,
    methods: Sequence[MethodSource] | None = None,
    attacks: Sequence[str] | None = None,
    attacked: int = 200,
    epochs: int | None = None,
    encoder: Location | None = None,
    size: int | None = None,
    class_map: Location | None = None,
    layers: Sequence[int] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Test the detectors on `ood` and the attacks, with `model`, and return the report's path.

    `train` and `id` are labelled in-distribution images: the first fit, the second are tested.
    Each detector is left in `out/verifiers/`, ready for `verify`. The pretrained verifiers run
    if `methods` names them, or if it names none and `encoder` is given.
    """
    choices = _chosen_methods(methods, encoder is not None)
    attacks = _chosen("attack", attacks, ATTACKS)
    out, where = Path(out).absolute(), choose_device(device)
    _require_replaceable(out)
    training, testing = Collection(train), Collection(id)
    negatives = _by_name(map(Collection, [ood] if isinstance(ood, str | PathLike) else ood))
    names = {source: source.names() for source in (training, testing, *negatives.values())}
    classes = Classes.of_training_set(training.labels(names[training]), training.path)
    labels = {part: _class_indices(part, names[part], classes) for part in (training, testing)}
    if (count := len(names[testing])) < (fewest := _FEWEST_VALIDATION + _FEWEST_TESTED):
        raise UserError(f"{testing.path} has {count} images. Supply at least {fewest}.")
    settings = settings_for(
        len(names[training]),
        epochs,
        seeds=seed,
        splits={"validation": max(_FEWEST_VALIDATION, min(count // 5, attacked)), "test": None},
        attacks={"images": attacked},
        pretrained_verifier=encoder_setting(encoder),
    )
    settings, records = with_detectors(settings, choices), [choice.record for choice in choices]
    cells = _cells(records, [*negatives, *attacks, MISTAKES])
    # Without FGSM, nothing is left to tune a baseline on.
    cells = [cell for cell in cells if cell.attacks() <= set(attacks)]
    if not cells:
        raise UserError("These methods are tuned on fgsm. Add it to the attacks.")
    reading = ModelReading.asked(classes, class_map, layers)
    classifier = open_model(model, classes, size, training.usual_shape(), where, reading)
    cells = possible_cells(cells, classifier)
    running = {cell.method for cell in cells}
    left_out = {r.name: _why_left_out(r, classifier) for r in records if r.name not in running}
    specs = {c.record.name: c.spec(seed, settings) for c in choices if c.record.name in running}
    probe, sets = Probe(classifier, readers_of(specs.values())), {}
    sources = {(IMAGES, "train"): training, (IMAGES, "test"): testing}
    sources |= {(name, evaluation_split(name)): each for name, each in negatives.items()}
    for place, source in sources.items():
        source.depth = training.depth
        images = source.decoded(names[source], classifier.shape, labels.get(source))
        if source is testing:
            testing.require_depth(training.depth)
        sets[place] = images, images.record(*place)
    tested = as_examples(sets[IMAGES, "test"][0])
    checked_accuracy(probe.predict(tested.images), tested.targets, classes)
    order = shuffled_order(names[training])
    fitting, held = train_and_held_out(IMAGES, len(order), settings.splits.held_out, None)
    right = probe.is_correct(as_examples(sets[IMAGES, "train"][0].take(held)))
    described = {"model": classifier.function.name, "shape": list(classifier.shape)}
    record = adopted_record(
        classifier,
        100 * right.double().mean().item(),
        backbone=_MODEL,
        seed=seed,
        options=described | {"classes": classes.names, **reading.model_dump(exclude_defaults=True)},
        data=sets[IMAGES, "train"][1],
        **identity(classifier),
    )
    fitted_on = [names[training][row] for row in order[fitting]]

    out.parent.mkdir(parents=True, exist_ok=True)
    scratch = tempfile.TemporaryDirectory(".partial", f".{out.name}.", out.parent)
    with scratch as folder, kept_random_state(where):
        seed_on(where, seed)
        root, depth = Path(folder, "results"), testing.depth
        contest = Contest(
            classifier,
            record,
            probe,
            sets,
            classes.names,
            fitted_on,
            depth,
            settings,
            root,
            left_out,
        )
        contest.run(cells, specs)
        outcome = {name: getattr(contest, name) for name in ("milliseconds", "left_out", "unsaved")}
        save_run(root, Run(preset=OWN, toy_data=False, **outcome))
        render_all(root, results_in(root))
        _publish(root, out)
    return out / "report.html"
