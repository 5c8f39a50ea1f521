"""Which cells the leaderboard measures, and how it groups their negatives."""

from oodrepro.config.settings import Settings
from oodrepro.core.cells import ATTACKS, MISTAKES, Cell, is_image_set
from oodrepro.data.catalogue import SETS
from oodrepro.methods.cells import untuned_on_negatives
from oodrepro.methods.library import LIBRARY, ON_THE_LEADERBOARD, method_name
from oodrepro.methods.records import EVALUATED, PRETRAINED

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


def leaderboard_cells(settings: Settings) -> list[Cell]:
    """CIFAR-10's DenseNet and a user's classifiers meet all, and the other two the cheap ones."""
    own, cells = settings.own, []
    named = [name for name in settings.methods if name in LIBRARY]
    subjects = [(name, _BACKBONE) for name in ("cifar10", "cifar100", "svhn")]
    subjects += [(model.trained_on, name) for name, model in own.classifiers.items()]
    for subject in subjects:
        negatives = [name for name in (*_SETS, *ATTACKS, MISTAKES) if name != subject[0]]
        negatives += own.negatives
        methods = [*_WITHOUT_A_PASS, *named]
        if subject == subjects[0] or subject[1] in own.classifiers:
            methods += [*EVALUATED, "dvn"]
        methods += PRETRAINED if subject in subjects[:2] else ()
        cells += untuned_on_negatives(subject, negatives, dict.fromkeys(methods))
        cells += [
            Cell(*subject, negative, name, "adversarial" if detector.tuned else "none")
            for name, detector in own.detectors.items()
            for negative in negatives
        ]
    return cells
