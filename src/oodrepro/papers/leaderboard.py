"""Which cells the leaderboard measures, and how it groups their negatives."""

from collections.abc import Iterable

from oodrepro.config.classifiers import Classifiers
from oodrepro.config.settings import Settings
from oodrepro.core.cells import ATTACKS, CAPTIONER, MISTAKES, ON, Cell, is_image_set
from oodrepro.data.catalogue import SETS
from oodrepro.methods.cells import untuned_on_negatives
from oodrepro.methods.library import LIBRARY, ON_THE_LEADERBOARD, method_name
from oodrepro.methods.own import validations_of
from oodrepro.methods.records import EVALUATED, PRETRAINED, method_of

LEADERBOARD = "leaderboard"

NEAR, FAR, OTHER = OOD_GROUPS = "near", "far", "own"
GROUPS = {
    NEAR: "Near OOD",
    FAR: "Far OOD",
    OTHER: "Your sets",
    "attacks": "Attacks",
    MISTAKES: "Mistakes",
}
_BACKBONE = "densenet100"
_BACKBONES = Classifiers.model_fields.keys() - {CAPTIONER}
_SIMILAR = ("cifar10", "cifar100", "tinyimagenet_smooth")
_SETS = (*_SIMILAR, "svhn", "lsun_resize", "isun")
_WITHOUT_A_PASS = (
    *("msp", "energy", "max_logit", "knn", "relative_mahalanobis", "vim", "react", "ash"),
    *map(method_name, ON_THE_LEADERBOARD),
)


def group_of(cell: Cell) -> str | None:
    """None for what the leaderboard leaves out, such as a variant of an attack."""
    if cell.negative in ATTACKS:
        return "attacks"
    if not is_image_set(cell.negative):
        return MISTAKES if cell.negative == MISTAKES else None
    if cell.negative not in SETS:
        return OTHER
    if cell.in_dist.startswith("cifar") and cell.negative in _SIMILAR:
        return NEAR
    # The papers' further sets have their own tables, and few detectors meet them.
    return FAR if cell.negative in _SETS or cell.in_dist not in _SETS else None


def share_pictures(first: str, second: str) -> bool:
    """As the crops and the resized copies of one set do, whose names start alike."""
    if {first, second} <= SETS.keys():
        return first.partition("_")[0] == second.partition("_")[0]
    return first == second


def with_tuning_set(cells: list[Cell], settings: Settings) -> list[Cell]:
    """Whatever is tuned is tuned on `tune_on`, and nothing is tested on that."""
    if not (name := settings.tune_on):
        return cells

    def tuned(cell: Cell) -> Cell:
        # A classifier's own images are no negatives, so there FGSM serves.
        validation = "adversarial" if cell.in_dist == name else ON + name
        return cell if cell.validation == "none" else cell._replace(validation=validation)

    return [tuned(cell) for cell in cells if not share_pictures(cell.negative, name)]


def _is_needed_beside_own(cell: Cell, settings: Settings) -> bool:
    """A user's detector joins the rows that are stored, and trains nobody else's network.

    No row can be stored for the user's other additions, so there the others are measured.
    """
    own = settings.own
    is_new = own.losses or cell.backbone in own.classifiers or cell.negative in own.negatives
    return cell.method in own.detectors or (bool(is_new) and not method_of(cell).verifier)


def leaderboard_cells(settings: Settings, backbones: Iterable[str] = ()) -> list[Cell]:
    """CIFAR-10's DenseNet and a user's classifiers meet all, and the others the cheap ones.

    `backbones` are ranked as well as the DenseNets. They also meet any method that is named.
    """
    own, cells = settings.own, []
    named = [name for name in settings.methods if name in LIBRARY]
    ranked = dict.fromkeys([_BACKBONE, *(name for name in backbones if name in _BACKBONES)])
    subjects = [(name, backbone) for backbone in ranked for name in ("cifar10", "cifar100", "svhn")]
    subjects += [(model.trained_on, name) for name, model in own.classifiers.items()]
    for subject in subjects:
        negatives = [name for name in (*_SETS, *ATTACKS, MISTAKES) if name != subject[0]]
        negatives += own.negatives
        methods = [*_WITHOUT_A_PASS, *named]
        if subject == subjects[0] or subject[1] in own.classifiers:
            methods += [*EVALUATED, "dvn"]
        elif subject[1] != _BACKBONE:
            methods += [name for name in (*EVALUATED, "dvn") if name in settings.methods]
        methods += PRETRAINED if subject in subjects[:2] else ()
        cells += untuned_on_negatives(subject, negatives, dict.fromkeys(methods))
        cells += [
            Cell(*subject, negative, name, validations_of(detector, settings)[-1])
            for name, detector in own.detectors.items()
            for negative in negatives
        ]
    if own.detectors and not settings.methods:
        cells = [cell for cell in cells if _is_needed_beside_own(cell, settings)]
    return with_tuning_set(cells, settings)
