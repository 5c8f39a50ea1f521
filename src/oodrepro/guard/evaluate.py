"""Compare the detectors on a user's classifier and images."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.isolation import isolated
from oodrepro.compute.runtime import choose_device, kept_random_state, seed_on
from oodrepro.config.settings import Settings
from oodrepro.core.cells import ATTACKS, MISTAKES, ON, Cell, is_image_set
from oodrepro.core.errors import UserError, unknown
from oodrepro.core.provenance import OWN
from oodrepro.core.storage import digest, fingerprint
from oodrepro.data.catalogue import evaluation_split
from oodrepro.data.classes import FEWEST_IMAGES, Classes
from oodrepro.data.collection import Collection, Location
from oodrepro.data.images import ImageSource
from oodrepro.data.pixels import Shape
from oodrepro.data.splits import train_and_held_out
from oodrepro.detectors.base import readers_of
from oodrepro.evaluation.results import results_in
from oodrepro.evaluation.run import Run, save_run
from oodrepro.guard.evaluation_folder import (
    MODEL,
    adding_to,
    broken_methods,
    earlier_run,
    require_addable,
)
from oodrepro.guard.evaluator import Evaluator
from oodrepro.guard.good_images import class_indices, distinct, require_left, training_images
from oodrepro.guard.making import TrainingSet
from oodrepro.guard.own_detector import Choice, MethodSource, choose_method, with_detectors
from oodrepro.guard.own_model import checked, open_model, possible_cells
from oodrepro.guard.sizing import IMAGES, encoder_setting, settings_for
from oodrepro.measure.examples import as_examples
from oodrepro.measure.networks import adopted_record, identity
from oodrepro.methods.method import Method, Need
from oodrepro.methods.records import DEFAULT_GUARD, EVALUATED, METHODS, PRETRAINED
from oodrepro.networks.model import Model
from oodrepro.papers.leaderboard import FAR, NEAR, OTHER
from oodrepro.report.render import render_all

logger = logging.getLogger(__name__)

_FEWEST_VALIDATION = _FEWEST_TESTED = 20


def _chosen_attacks(wanted: Iterable[str] | None) -> list[str]:
    names = list(dict.fromkeys(ATTACKS if wanted is None else wanted))
    if strange := [name for name in names if name not in ATTACKS]:
        raise UserError(unknown("attack", strange[0], ATTACKS))
    return names


def _chosen_methods(wanted: Sequence[MethodSource] | None, has_encoder: bool) -> list[Choice]:
    known = (*EVALUATED, *PRETRAINED)
    usual = known if has_encoder else (*EVALUATED, DEFAULT_GUARD)
    sources = [wanted] if isinstance(wanted, str | type) else wanted
    given = [choose_method(source, known) for source in (usual if sources is None else sources)]
    choices: dict[str, Choice] = {}
    for one in given:
        has_twin = any(other.record.name == one.record.name and other != one for other in given)
        choice = one.named_by_settings() if has_twin else one
        # Each gets a folder, and some disks ignore letter case.
        if choices.setdefault(choice.record.name.lower(), choice) != choice:
            raise UserError(f"Two methods are called {choice.record.name}. Rename your class.")
    if not choices:
        raise UserError("No method is named. Name some, or leave the option out to run them all.")
    if has_encoder and choices.keys().isdisjoint(PRETRAINED):
        raise UserError("None of these methods has an encoder. Add pretrained_verifier to them.")
    return list(choices.values())


def _mending(out: Path, choices: list[Choice], broken: list[str]) -> list[Choice]:
    """The broken methods are measured again, beside any new ones."""
    run, named = earlier_run(out), [choice.record.name for choice in choices]
    assert run
    others = [name for name in broken if name not in named]
    # The folder holds no code, and does not say which encoder or epochs were given.
    if lacking := [name for name in others if name not in EVALUATED or METHODS[name].verifier]:
        raise UserError(
            f"A measurement or the guard of {lacking[0]} in {out} is damaged or gone. "
            "Add that method to --methods, and it is measured again."
        )
    logger.warning("Measuring %s again, since a file is damaged or gone.", ", ".join(broken))
    whole = run.milliseconds.keys() - broken
    kept = [choice for choice in choices if choice.record.name not in whole]
    return [*kept, *(choose_method(name, EVALUATED) for name in others)]


def _fingerprints(images: ImageSource) -> Iterator[str]:
    return (fingerprint(images.batch(slice(row, row + 1))) for row in range(len(images)))


def _without(
    known: set[str], unwanted: ImageSource, source: Collection, places: str, mend: str
) -> ImageSource:
    """Only the very same pixels count, since a changed copy of a good image is a fair negative."""
    is_known = np.array([each in known for each in _fingerprints(unwanted)])
    finding = f"{is_known.sum():,} of the {len(is_known):,} images of {source.path} are also"
    if is_known.mean() >= 0.5:
        raise UserError(f"{finding} in {places}. {mend}")
    if is_known.any():
        logger.warning("%s in %s, and are left out.", finding, places)
    return unwanted.take(np.flatnonzero(~is_known))


def _unwanted_images(
    negatives: Mapping[str, Collection], tuning: str, good: Iterable[ImageSource], shape: Shape
) -> Iterator[tuple[str, ImageSource]]:
    """None is a good image, and none of the set `tuning`, which comes last, is tested."""
    known, tested = {each for images in good for each in _fingerprints(images)}, set[str]()
    for name, source in negatives.items():
        images, mend = source.decoded(source.names(), shape), "Name a set of images to be rejected."
        images = _without(known, images, source, "--train or --id", mend)
        if name == tuning:
            images = _without(tested, images, source, "a tested set", "Tune on other images.")
        elif tuning:
            tested.update(_fingerprints(images))
        yield name, images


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


def _validation(choice: Choice, tuning: str, *, has_fgsm: bool) -> str:
    """Without a set to tune on, FGSM serves, so that no tested image is set aside."""
    has_lists = any(isinstance(value, list) and value for value in choice.settings.values())
    if tuning and (choice.is_tuned or has_lists):
        return ON + tuning
    if choice.is_tuned and choice.address and not has_fgsm:
        logger.warning("%s runs untuned. To tune it, give --tune-on.", choice.record.title)
        return "none"
    return "adversarial" if choice.is_tuned else "none"


def _why_left_out(method: Method, model: Model) -> str:
    return (
        model.obstacle(method.needs)
        or model.obstacle({Need.GRADIENT})
        or "It is tuned on fgsm. Add that to the attacks, or give --tune-on."
    )


@isolated()
def evaluate(
    model: ModelSource,
    *,
    train: Location,
    id: Location,
    ood: Location | Sequence[Location] = (),
    near: Location | Sequence[Location] = (),
    far: Location | Sequence[Location] = (),
    tune_on: Location | None = None,
    out: Location,
    methods: Sequence[MethodSource] | None = None,
    attacks: Sequence[str] | None = None,
    attacked: int = 200,
    epochs: int | None = None,
    encoder: Location | None = None,
    keep_examples: bool = False,
    size: int | None = None,
    class_map: Location | None = None,
    layers: Sequence[int] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Compare the detectors on your classifier, and write a report and a guard of each.

    Args:
        train: Labelled in-distribution images that the detectors are fitted on.
        id: Labelled in-distribution test images, which `model` never trained on.
        ood, near, far: Sets of OOD images, one or a list of each. The leaderboard has separate
            columns for near and far OOD.
        tune_on: An OOD set that tunes the detectors in place of FGSM, and is not tested.
        out: The folder to write. A later call can add other methods to it.
        methods: Detectors' names, your own classes, or "file.py:Class". The default is the built-in
            ones, with all three pretrained verifiers only if `encoder` is given.
        attacks: Any of "fgsm", "bim", "deepfool" and "cw". The default is all, and [] is none.
        attacked: How many test images to attack.
        model, epochs, encoder, keep_examples, size, class_map, layers, seed, device: See
            `help(oodrepro)`.

    Returns:
        The path of report.html. The guards are beside it, in the folder verifiers.

    Example:
        >>> oodrepro.evaluate("model.pt2", train="train", id="test", ood="other", out="evaluation")
    """
    choices = _chosen_methods(methods, encoder is not None)
    attacks = _chosen_attacks(attacks)
    out, where = Path(out).absolute(), choose_device(device)
    if broken := broken_methods(out):
        choices = _mending(out, choices, broken)
    asked = [choice.record.name for choice in choices]
    require_addable(out, asked, broken)
    training, testing = Collection(train), Collection(id)
    kinds = {
        Collection(place): kind
        for kind, places in ((OTHER, ood), (NEAR, near), (FAR, far))
        for place in ([places] if isinstance(places, str | PathLike) else places)
    }
    negatives = _by_name([*kinds, *([] if tune_on is None else [Collection(tune_on)])])
    groups = {name: kinds[each] for name, each in negatives.items() if each in kinds}
    tuning = next((name for name in negatives if name not in groups), "")
    names = {source: source.names() for source in (training, testing, *negatives.values())}
    classes = Classes.of_training_set(training.labels(names[training]), training.path)
    labels = class_indices(testing, names[testing], classes)
    if (count := len(names[testing])) < (fewest := _FEWEST_VALIDATION + _FEWEST_TESTED):
        raise UserError(f"{testing.path} has {count} images. Supply at least {fewest}.")

    def sized(trained: int, tested: int) -> Settings:
        validation = max(_FEWEST_VALIDATION, min(tested // 5, attacked))
        made = settings_for(
            trained,
            epochs,
            seeds=seed,
            tune_on=tuning or None,
            splits={"validation": validation, "test": None},
            attacks={"images": attacked},
            pretrained_verifier=encoder_setting(encoder),
        )
        return with_detectors(made, choices)

    records = [choice.record for choice in choices]
    reading = ModelReading.asked(classes, class_map, layers)
    classifier = open_model(model, classes, size, training.usual_shape(), where, reading)
    has_fgsm = "fgsm" in attacks and not classifier.lacks(Need.GRADIENT)
    tunings = {c.record.name: _validation(c, tuning, has_fgsm=has_fgsm) for c in choices}
    tested = [*groups, *attacks, MISTAKES]
    cells = [Cell(IMAGES, MODEL, name, *each) for each in tunings.items() for name in tested]
    # Without FGSM, nothing is left to tune a baseline on.
    cells = [cell for cell in cells if cell.attacks() <= set(attacks)]
    if not cells:
        raise UserError("These methods are tuned on fgsm. Add it to the attacks, or --tune-on.")
    cells = possible_cells(cells, classifier)
    running = {cell.method for cell in cells}
    left_out = {r.name: _why_left_out(r, classifier) for r in records if r.name not in running}
    known = training_images(training, names[training], classes, FEWEST_IMAGES, classifier.shape)
    testing.depth = training.depth
    new = distinct(testing, names[testing], labels, classifier.shape, training=known.sketches)
    testing.require_depth(training.depth)
    require_left(testing, new, fewest)
    sources = {(IMAGES, "train"): known.images, (IMAGES, "test"): new.images}
    for each in negatives.values():
        each.depth = training.depth
    unwanted = _unwanted_images(negatives, tuning, (known.images, new.images), classifier.shape)
    sources |= {(name, evaluation_split(name)): images for name, images in unwanted}
    sets = {place: (images, images.record(*place)) for place, images in sources.items()}
    settings = sized(len(known.names), len(new.names))
    specs = {c.record.name: c.spec(seed, settings) for c in choices if c.record.name in running}
    readers = readers_of(specs.values())
    classifier, probe = checked(classifier, classes, as_examples(new.images), readers)
    fitting, held = train_and_held_out(IMAGES, len(known.names), settings.splits.held_out, None)
    right = probe.is_correct(as_examples(known.images.take(held)))
    described = {"shape": list(classifier.shape), "classes": classes.names}
    described |= classifier.reading.model_dump(exclude_defaults=True)
    record = adopted_record(
        classifier,
        100 * right.double().mean().item(),
        backbone=MODEL,
        seed=seed,
        options={"model": classifier.function.name, **described},
        data=sets[IMAGES, "train"][1],
        **identity(classifier),
    )
    kept = [known.names[row] for row in fitting] if keep_examples else None
    fitted_on = as_examples(known.images.take(fitting))
    training_set = TrainingSet(
        classes.names, record.data, testing.depth, known.sketches, fitted_on, kept
    )
    data = sorted(
        (each.name, each.split, each.fingerprint)
        for _, each in sets.values()
        if each.name != tuning
    )
    model_key = [record.fingerprint, np.round(record.answers, 2).tolist(), described]
    basis = digest([model_key, data, groups, sorted(attacks), attacked, seed])

    with adding_to(out) as root, kept_random_state(where):
        run = earlier_run(out, basis) or Run(preset=OWN, toy_data=False, basis=basis)
        require_addable(out, asked, broken)
        for name in asked:
            run.left_out.pop(name, None)
            run.milliseconds.pop(name, None)
        run.left_out.update(left_out)
        run.groups.update(groups)
        titles = run.titles.setdefault("detectors", {})
        titles |= {c.record.name: c.record.title for c in choices if c.settings}
        seed_on(where, seed)
        evaluator = Evaluator(
            classifier, record, probe, sets, training_set, new, settings, root, run
        )
        evaluator.run(cells, specs)
        if lost := [name for name in broken if name not in run.milliseconds]:
            raise UserError(f"{lost[0]} cannot be measured again. {run.left_out[lost[0]]}")
        save_run(root, run)
        render_all(root, results_in(root))
    return out / "report.html"
