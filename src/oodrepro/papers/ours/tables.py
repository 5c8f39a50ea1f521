"""The tables of the project's own verifier. Neither paper has them."""

from collections.abc import Iterable

from oodrepro.core.cells import (
    ADAPTIVE,
    ALL_POSITIVES,
    ATTACKS,
    EIGHT_BIT,
    MISTAKES,
    NOISY_TWINS,
    Cell,
)
from oodrepro.methods.cells import measured_cell
from oodrepro.methods.networks import PLAIN
from oodrepro.methods.records import COMPARED, CONTROLS, METHODS, ON_ANY_CLASSIFIER, family
from oodrepro.papers.names import BACKBONE_TITLES, METRICS, set_title
from oodrepro.papers.table import DASH, Column, Entry, InDist, Negative, Number, Row, Table

_FAMILY = [method.name for method in family("feature_verifier")]
_OURS = [name for name in _FAMILY if name in COMPARED]
_MAIN = InDist("cifar10", "resnet34")
_MAIN_METRICS = ("auroc", "tnr_at_tpr95")
# These train a classifier of their own, on the backbone that the Dirichlet paper gives them.
_OWN_BACKBONE = {
    name: "resnet18" if name == "semantic" else "vgg13"
    for name in COMPARED
    if METHODS[name].classifier != PLAIN
}
_TUNING = "ODIN, Mahalanobis, LID and KD+PU are tuned on FGSM. No other is fitted on negatives."
_POSITIVES = "Attacks are compared with the correctly classified clean images."


def _cell(method: str, negative: str, model: InDist = _MAIN) -> Cell:
    backbone = _OWN_BACKBONE.get(method, model.backbone)
    return measured_cell(model.name, backbone, negative, method, "adversarial")


def _title(method: str) -> str:
    own = _OWN_BACKBONE.get(method)
    return f"{METHODS[method].title}, {BACKBONE_TITLES[own]}" if own else METHODS[method].title


def _table(
    name: str,
    subject: str,
    methods: Iterable[str],
    columns: list[tuple[Column, str, str]],
    *notes: str,
) -> Table:
    """A row for each method. A column is its heading, its negative and its metric."""

    def entry(method: str, negative: str, metric: str) -> Entry:
        if method in _OWN_BACKBONE and negative in ATTACKS:
            return DASH
        return Number(_cell(method, negative), metric)

    return Table(
        f"verifier_{name}",
        f"Ours, not in either paper. {subject}",
        (Column(_MAIN), *(heading for heading, _, _ in columns)),
        tuple(
            (_title(method), *(entry(method, n, metric) for _, n, metric in columns))
            for method in methods
        ),
        notes,
    )


def _aurocs(*negatives: str) -> list[tuple[Column, str, str]]:
    return [(Column(Negative(name)), name, "auroc") for name in negatives]


def _metrics(negative: str, *others: str) -> list[tuple[Column, str, str]]:
    return [(Column(METRICS[m]), negative, m) for m in (*_MAIN_METRICS, *others)]


def _attack_variants() -> list[tuple[Column, str, str]]:
    groups = {
        "": "Unrounded",
        EIGHT_BIT: "Rounded to 8 bits",
        ALL_POSITIVES: "Against all clean images",
        NOISY_TWINS: "Against noisy copies too",
    }
    return [
        (Column(set_title(attack), group), attack + suffix, "auroc")
        for suffix, group in groups.items()
        for attack in ATTACKS
    ]


def _transfer() -> Table:
    negatives = ("cifar10", "svhn", "tinyimagenet_resize", "isun", *ATTACKS)

    def auroc(model: InDist, method: str, negative: str) -> Entry:
        # Each set meets the one that DVN's Table 2 gives it.
        if negative in ("cifar10", "svhn") and (negative == "svhn") == (model.name == "svhn"):
            return DASH
        return Number(_cell(method, negative, model), "auroc")

    def row(model: InDist, method: str) -> Row:
        kept = Number(_cell(method, "isun", model), "clean_accepted")
        return (model, METHODS[method].title, kept, *(auroc(model, method, n) for n in negatives))

    return Table(
        "verifier_transfer",
        "Ours, not in either paper. The feature verifier, unchanged, on six classifiers.",
        (
            *map(Column, ("Classifier", "Method", METRICS["clean_accepted"])),
            *(Column(Negative(name), "AUROC") for name in negatives),
        ),
        tuple(
            row(InDist(in_dist, backbone), method)
            for in_dist in ("cifar10", "svhn", "cifar100")
            for backbone in ("resnet34", "densenet100")
            for method in _OURS
        ),
        ("Clean images are accepted at a p-value above 0.05.", _POSITIVES),
    )


TABLES = (
    _table(
        "detectors",
        "AUROC of every detector against every negative.",
        (*COMPARED, *CONTROLS),
        _aurocs(
            *("svhn", "isun", "lsun_resize", "tinyimagenet_resize", "tinyimagenet_smooth"),
            *("cifar100", "gaussian_noise", "uniform_noise", *ATTACKS),
        ),
        _TUNING,
        _POSITIVES,
        "A row that names a backbone has its own classifier, so the attacks do not apply to it.",
    ),
    _transfer(),
    _table(
        "ablation",
        "AUROC of the feature verifier with each kind of evidence alone, and without it.",
        (_OURS[0], *(name for name in _FAMILY if name not in _OURS)),
        _aurocs("svhn", "isun", "cifar100", *ATTACKS),
        _POSITIVES,
    ),
    _table(
        "near_ood",
        "Near OOD: other classes of the same kind of image.",
        (*ON_ANY_CLASSIFIER, "dvn"),
        [(Column(Negative("cifar100"), METRICS[m]), "cifar100", m) for m in _MAIN_METRICS],
        _TUNING,
    ),
    _table(
        "aliasing",
        "AUROC on Tiny-ImageNet, resized with aliasing and without.",
        (*_OURS, "roughness", "msp", "mahalanobis", "gram", "dvn"),
        _aurocs("tinyimagenet_resize", "tinyimagenet_smooth"),
        "Roughness is the mean difference between neighbouring pixels. It learns nothing.",
    ),
    _table(
        "mistakes",
        "Telling the classifier's mistakes on clean test images from its right answers.",
        (*_OURS, "msp", "energy", "knn", "mahalanobis", "dvn"),
        _metrics(MISTAKES),
    ),
    _table(
        "attacks",
        "AUROC on attacks, with rounding to 8 bits and with other sets of positives.",
        (*_OURS, "msp", "mahalanobis", "dvn"),
        _attack_variants(),
        "A rounded image counts only if it keeps its wrong label.",
        "A noisy copy is a clean image with random noise added, and should be accepted.",
    ),
    _table(
        "adaptive",
        "An adaptive attack, which follows the gradients of the classifier and the verifier.",
        _OURS,
        _metrics(ADAPTIVE, "attack_success", "negatives_accepted"),
        "Only the images that fool the classifier are negatives.",
        "They are accepted at a p-value above 0.05.",
    ),
)
