"""How a measurement departs from the papers. Read from provenance, so rewording costs no rerun."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from oodrepro.config import lee
from oodrepro.config.base import Recipe
from oodrepro.config.checkpoints import THIRD_PARTY_COPIES
from oodrepro.config.pretrained_verifier import UNTRAINED
from oodrepro.config.settings import Settings
from oodrepro.core.cells import ADAPTIVE, ATTACKS, BUDGETS, Cell, attack_of
from oodrepro.core.provenance import DataRecord, NetworkRecord, Provenance
from oodrepro.data.catalogue import COPIED_SETS, SETS, STAND_IN_COPIES
from oodrepro.evaluation.differences import differences
from oodrepro.methods.method import Need
from oodrepro.methods.networks import NETWORKS, recipe_changes
from oodrepro.methods.records import method_of
from oodrepro.papers.names import backbone_title, set_title

DEFAULTS = Settings()

# The first two move no metric. The default word vectors are themselves a deviation.
_FREE = {"keep", "batched", "word_vectors"}


def method_defaults(cell: Cell) -> dict[str, Any]:
    """The default options of the method and its networks. Empty for a user's detector."""
    method = method_of(cell)
    parts = [*(network.options(DEFAULTS) for network in method.networks), method.settings(DEFAULTS)]
    return {key: value for part in parts for key, value in part.items() if key not in _FREE}


def attack_defaults(name: str) -> dict[str, Any]:
    section = getattr(DEFAULTS.attacks, name, None)
    return section.model_dump(mode="json", exclude=_FREE) if section else {}


def adaptive_defaults(negative: str) -> dict[str, Any]:
    if negative in BUDGETS:
        return DEFAULTS.pretrained_verifier.attack.model_dump()
    return attack_defaults(ADAPTIVE)


def verifier_recipe(cell: Cell) -> Recipe | None:
    verifier = method_of(cell).verifier
    recipe = NETWORKS[verifier].recipe if verifier else None
    return attrgetter(recipe)(DEFAULTS) if recipe else None


STAND_IN = "stand-in set"
PARTIAL = "partial set"
MIXED = "several trainings or settings"
OUTSIDE_DATA = "outside data"
OPEN_RECIPE = "our choice of size and epochs"
GUESSED = "inferred implementation"

_SPLITS = {"train": "training ", "test": "test "}
_CAPTION_FOLDS = 5
# What a recorded recipe leaves unsaid.
_EVERY_IMAGE = {"cutout_share": 1}


class Deviation(NamedTuple):
    kind: str
    detail: str
    # Whether it is a departure: one that could explain a gap from the published number.
    material: bool = True

    @property
    def text(self) -> str:
        return f"{self.kind}: {self.detail}"

    @property
    def concerns_data(self) -> bool:
        return self.kind in (STAND_IN, PARTIAL, MIXED, OUTSIDE_DATA)


def _fewer_tested(kind: str, detail: str) -> Deviation:
    """No departure, since the interval allows for it."""
    return Deviation(kind, detail, material=False)


def is_toy(cell: Cell) -> bool:
    return cell.in_dist in SETS and SETS[cell.in_dist].toy


def deviations(cell: Cell, made: Provenance) -> tuple[Deviation, ...]:
    # No paper has a user's classifier, so there is nothing to depart from.
    if made.classifier.is_own:
        return ()
    checks = (_sets, _samples, _encoder, _networks, _settings, _attacks, _protocol)
    return tuple(dict.fromkeys(found for check in checks for found in check(cell, made)))


def _changes(used: Mapping[str, Any], default: Mapping[str, Any]) -> str:
    changed = differences(used, default).items()
    return ", ".join(f"{key} {ours} (default {theirs})" for key, (ours, theirs) in changed)


def _sets(cell: Cell, made: Provenance) -> Iterator[Deviation]:
    # In an evaluation every set is the user's, whatever it is called.
    if cell.in_dist not in SETS:
        return
    if is_toy(cell):
        yield Deviation("toy data", f"{set_title(cell.in_dist)} is in neither paper")
    for name in (cell.in_dist, cell.negative):
        if name in SETS and (official := SETS[name].stands_in_for):
            yield Deviation(STAND_IN, f"{set_title(name)} in place of {set_title(official)}")
    trained_on = [network.data for network in made.networks if _learns(cell, made)]
    for data in (*trained_on, *made.data):
        title = set_title(data.name)
        size = SETS[data.name].sizes.get(data.split, 0) if data.name in SETS else 0
        if data.count < size:
            detail = (
                f"{data.count:,} of the {size:,} {_SPLITS.get(data.split, '')}images of {title}"
            )
            yield (_fewer_tested if data.split == "test" else Deviation)(PARTIAL, detail)
        if stand_in := STAND_IN_COPIES.get((data.name, data.fingerprint)):
            yield Deviation(STAND_IN, stand_in)
        if COPIED_SETS.get(data.name) == data.fingerprint:
            detail = f"{title}, checked against Lee et al.'s results in calibration.csv"
            yield Deviation("third-party copy of a set", detail, material=False)


def _learns(cell: Cell, made: Provenance) -> bool:
    """Whether our training images enter it. A released classifier's logits owe them nothing."""
    fits = made.verifier is not None or Need.STAGES in method_of(cell).needs
    return fits or not made.classifier.is_released


def _testable(data: DataRecord, cell: Cell) -> int:
    """How many of a set's images a full run tests."""
    if not {cell.in_dist, data.name} <= SETS.keys() or not SETS[data.name].for_captions:
        return data.count - DEFAULTS.splits.validation
    return data.count // _CAPTION_FOLDS if data.name == cell.in_dist else data.count


def _samples(cell: Cell, made: Provenance) -> Iterator[Deviation]:
    full = DEFAULTS.splits
    splits = full.model_dump() | made.splits
    # The baselines of a released classifier are fitted on as few images as others train on.
    fitted = splits["train"] and made.classifier.is_released and _learns(cell, made)
    if fitted or any(network.trained_on == splits["train"] for network in made.networks):
        yield Deviation("smaller training set", f"{splits['train']:,} images")
    if splits["held_out"] > full.held_out:
        yield Deviation("smaller training set", f"{splits['held_out']:,} images are held out")
    testable = max((_testable(data, cell) for data in made.data), default=0)
    if splits["test"] is not None and splits["test"] < testable:
        yield _fewer_tested("smaller test sample", f"at most {splits['test']:,} images of each set")
    if cell.validation not in ("", "none") and splits["validation"] < full.validation:
        detail = f"{splits['validation']:,} images (default {full.validation:,})"
        yield Deviation("smaller validation set", detail)
    if made.attack and (images := made.attack.settings.get("images")) and images < testable:
        yield _fewer_tested("smaller attack sample", f"made from at most {images:,} test images")


def _encoder(cell: Cell, made: Provenance) -> Iterator[Deviation]:
    if (encoder := made.settings.get("encoder", UNTRAINED)) != UNTRAINED:
        detail = f"{encoder} may have been pretrained on these test images"
        yield Deviation(OUTSIDE_DATA, detail, material=False)


def _networks(cell: Cell, made: Provenance) -> Iterator[Deviation]:
    title = backbone_title(cell.backbone)
    if made.classifier.options.get("sha256") in THIRD_PARTY_COPIES:
        detail = f"Lee et al.'s {title}, checked against its published accuracy"
        yield Deviation("third-party copy of a checkpoint", detail, material=False)
    recipe = getattr(DEFAULTS.classifiers, cell.backbone, None)
    yield from _recipe(title, made.classifier, recipe)
    if not made.verifier:
        return
    name, used = made.verifier.name, made.verifier.recipe
    if name in NETWORKS and NETWORKS[name].open_recipe:
        detail = f"{name} at width {used['width']:g} for {used['epochs']} epochs"
        yield Deviation(OPEN_RECIPE, f"{detail}, where the paper gives neither", material=False)
    else:
        yield from _recipe(name, made.verifier, verifier_recipe(cell))


def _recipe(title: str, network: NetworkRecord, recipe: Recipe | None) -> Iterator[Deviation]:
    used = _EVERY_IMAGE | network.recipe
    if (width := used.get("width", 1)) != 1:
        kind = "narrower network" if width < 1 else "wider network"
        yield Deviation(kind, f"{title} at width {width:g}")
    if recipe is None:
        return
    if (epochs := used.get("epochs", recipe.epochs)) != recipe.epochs:
        kind = "shorter schedule" if epochs < recipe.epochs else "longer schedule"
        yield Deviation(kind, f"{title} for {epochs} epochs (default {recipe.epochs})")
    others = recipe.model_dump(mode="json", exclude={"width", "epochs"})
    others |= recipe_changes(network.name, network.data.name, network.backbone, DEFAULTS)
    if changes := _changes(used, others):
        yield Deviation("different training settings", f"{title} with {changes}")


def _settings(cell: Cell, made: Provenance) -> Iterator[Deviation]:
    default = method_defaults(cell)
    used = dict(made.settings)
    if lee.is_followed(used):
        default |= method_of(cell).lee_settings
    full = default.get("samples", 0)
    if used.get("samples", full) < full:
        yield Deviation("fewer importance samples", f"{used.pop('samples')} (default {full})")
    if changes := _changes(used.get(ADAPTIVE, {}), adaptive_defaults(cell.negative)):
        yield Deviation("different attack", f"{ADAPTIVE} with {changes}")
    if changes := _changes(used, default):
        yield Deviation("different settings", f"{cell.method} with {changes}")
    for network in made.networks:
        if changes := _changes(network.options, default):
            yield Deviation("different network", f"{network.name} with {changes}")
    if not made.classifier.options.get("word_vectors", True):
        yield Deviation("other word vectors", "the shipped table in place of Shalev et al.'s five")


def _attacks(cell: Cell, made: Provenance) -> Iterator[Deviation]:
    for attack in filter(None, (made.attack, made.tuning_attack)):
        if lee.is_followed(attack.settings):
            continue
        if changes := _changes(attack.settings, attack_defaults(attack.name)):
            yield Deviation("different attack", f"{attack.name} with {changes}")
        if attack.name in ("deepfool", "cw") or lee.covers(*cell[:2]):
            detail = f"{attack.name} follows torchattacks, not Lee et al."
            yield Deviation("other attack implementation", detail)
    if made.attack and cell.negative in ATTACKS:
        detail = "only correctly classified images"
        if lee.is_followed(made.attack.settings):
            detail += " and their slightly noisy copies"
        detail += ", as Lee et al. do, whereas DVN's text uses all images"
        yield Deviation("filtered positives", detail, material=False)


def _protocol(cell: Cell, made: Provenance) -> Iterator[Deviation]:
    if guess := method_of(cell).guessed:
        yield Deviation(GUESSED, guess)
    if (
        cell.tuned_on() == "fgsm"
        and attack_of(cell.negative) != "fgsm"
        and method_of(cell).under_lee
    ):
        yield Deviation(GUESSED, "Lee et al.'s code does not tune on FGSM for other negatives")
    if method_of(cell).under_lee and lee.covers(*cell[:2]) and not lee.is_followed(made.settings):
        yield Deviation("other protocol", f"{cell.method} is not fitted and tuned as by Lee et al.")
