"""The pretrained verifier beside its controls. Its encoder saw outside data, so it stands apart."""

from oodrepro.core.cells import ATTACKS, BUDGETS, HARMLESS, MISTAKES, NOISY_TWINS, Cell
from oodrepro.methods.records import METHODS, PRETRAINED, family
from oodrepro.papers.figures import Figure
from oodrepro.papers.names import METRICS, set_title
from oodrepro.papers.table import Column, InDist, Negative, Number, Row, Table

_MAIN = InDist("cifar10", "densenet100")
_ROWS = (*(method.name for method in family("pretrained_verifier")), "msp")
_ATTACKED = PRETRAINED[:2]
_OURS = "Ours, not in either paper."
_OUTSIDE_DATA = (
    "The encoder was pretrained on outside data, which may overlap the test sets. Its rows are "
    "therefore not a fair comparison with the papers' methods."
)
_NEAR_AND_FAR = ("cifar100", "tinyimagenet_smooth", "svhn", "isun")


def _numbers(method: str, negative: str, metric: str, model: InDist = _MAIN) -> Number:
    return Number(Cell(model.name, model.backbone, negative, method, "none"), metric)


def _detection() -> Table:
    negatives = (*_NEAR_AND_FAR, MISTAKES, *ATTACKS, *(a + NOISY_TWINS for a in ("fgsm", "bim")))
    return Table(
        "pretrained_detection",
        f"{_OURS} AUROC of the pretrained verifier, and of two baselines on its encoder.",
        (Column(_MAIN), *(Column(Negative(name)) for name in negatives)),
        tuple((METHODS[m].title, *(_numbers(m, n, "auroc") for n in negatives)) for m in _ROWS),
        (_OUTSIDE_DATA, "Nothing is fitted on negatives."),
        extra=True,
    )


def _harmless() -> Table:
    def row(method: str) -> Row:
        changed = (_numbers(method, name, "negatives_accepted") for name in HARMLESS)
        return METHODS[method].title, _numbers(method, HARMLESS[0], "clean_accepted"), *changed

    return Table(
        "pretrained_harmless",
        f"{_OURS} Good images that the pretrained verifier accepts after a harmless change.",
        (Column(_MAIN), Column("Unchanged"), *(Column(set_title(name)) for name in HARMLESS)),
        tuple(map(row, PRETRAINED)),
        (
            "Images are accepted at a p-value above 0.05. Changed images are counted only if the "
            "classifier gets them right. All unchanged images are counted.",
            _OUTSIDE_DATA,
        ),
        extra=True,
    )


def _adaptive() -> Table:
    metrics = ("attack_success", "fooled_and_accepted")
    columns = [(metric, name) for metric in metrics for name in BUDGETS]
    return Table(
        "pretrained_adaptive",
        f"{_OURS} An adaptive attack with restarts, on the classifier and pretrained verifier.",
        (Column(_MAIN), *(Column(f"{255 * BUDGETS[n]:.0f}/255", METRICS[m]) for m, n in columns)),
        tuple(
            (METHODS[method].title, *(_numbers(method, name, metric) for metric, name in columns))
            for method in _ATTACKED
        ),
        (
            "Each column is a limit on how far a pixel may change. The values are shares of the "
            "attacked images, and a stronger attack could only raise them.",
            _OUTSIDE_DATA,
        ),
        extra=True,
    )


def _transfer() -> Table:
    negatives = ("cifar10", MISTAKES)

    def row(in_dist: str, method: str) -> Row:
        model = InDist(in_dist, _MAIN.backbone)
        aurocs = (_numbers(method, name, "auroc", model) for name in negatives)
        return model, METHODS[method].title, *aurocs

    methods = (*_ROWS, "relative_mahalanobis", "vim")
    return Table(
        "pretrained_transfer",
        f"{_OURS} AUROC of the pretrained verifier, unchanged, on two more classifiers.",
        (Column("Classifier"), Column("Method"), *(Column(Negative(n)) for n in negatives)),
        tuple(row(in_dist, method) for in_dist in ("cifar100", "svhn") for method in methods),
        (_OUTSIDE_DATA,),
        extra=True,
    )


TABLES = (_detection(), _harmless(), _adaptive(), _transfer())
FIGURES = (
    Figure(
        "pretrained_budgets",
        f"{_OURS} An adaptive attack on the pretrained verifier",
        "budgets",
        _MAIN.name,
        _MAIN.backbone,
        tuple(BUDGETS),
        {name: METHODS[name].title for name in _ATTACKED},
        extra=True,
    ),
)
