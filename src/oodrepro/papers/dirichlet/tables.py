"""Tables 1-4 of the variational Dirichlet framework, and one that gives it its best chance."""

from oodrepro.methods.cells import measured_cell
from oodrepro.methods.records import METHODS
from oodrepro.papers.names import METRICS, method_title
from oodrepro.papers.table import Column, InDist, Negative, Number, Row, Table

_OURS = ("dirichlet", "dirichlet_released")
_NEGATIVES = ("isun", "lsun_resize", "tinyimagenet_resize")
_METRICS = ("fpr_at_tpr95", "detection_error", "auroc", "aupr_in", "aupr_out")
_RELEASED = (
    f"{METHODS['dirichlet_released'].title} is not in the paper: "
    "it follows the first author's code where that differs from the text."
)


def _table1() -> Table:
    backbones = {
        "cifar10": ("vgg13", "resnet18"),
        "cifar100": ("wrn28_10",),
        "svhn": ("vgg13", "wrn16_8"),
    }

    def row(in_dist: str, backbone: str) -> Row:
        plain = measured_cell(in_dist, backbone, "", "cross_entropy")
        others = (Number(plain._replace(method=name), "test_accuracy", plain) for name in _OURS)
        return (InDist(in_dist, backbone), Number(plain, "test_accuracy"), *others)

    return Table(
        "dirichlet_table1",
        "Dirichlet, Table 1. Classification accuracy, and its difference from cross-entropy's.",
        (Column("Classifier"), *(Column(METHODS[m].title) for m in ("cross_entropy", *_OURS))),
        tuple(row(in_dist, name) for in_dist, names in backbones.items() for name in names),
        notes=(_RELEASED,),
    )


def _detection(number: int, subject: str, baselines: dict[InDist, tuple[str, ...]]) -> Table:
    def row(model: InDist, negative: str, method: str) -> Row:
        cell = measured_cell(model.name, model.backbone, negative, method)
        numbers = (Number(cell, metric) for metric in _METRICS)
        return (model, Negative(negative), METHODS[method].title, *numbers)

    bnn = ', and MC dropout "BNN"' * any("mc_dropout" in each for each in baselines.values())
    return Table(
        f"dirichlet_table{number}",
        f"Dirichlet, Table {number}. OOD detection with {subject}.",
        tuple(map(Column, ("Model", "OOD", "Method", *(METRICS[m] for m in _METRICS)))),
        tuple(
            row(model, negative, method)
            for model, others in baselines.items()
            for negative in _NEGATIVES
            for method in ("msp", "odin", *others, *_OURS)
        ),
        notes=(f'The paper calls MSP "Baseline"{bnn}. ODIN is tuned on OOD samples.', _RELEASED),
    )


def _readings() -> Table:
    methods = (
        *("msp", "odin", "learned_confidence", "dirichlet", "dirichlet_no_step"),
        *("dirichlet_literal_step", "dirichlet_prior_none", "dirichlet_released"),
    )
    negatives = ("isun", "lsun_resize", "tinyimagenet_resize", "svhn")

    def row(method: str) -> Row:
        cells = [measured_cell("cifar10", "vgg13", negative, method) for negative in negatives]
        return (method_title(cells[0]), *(Number(cell, "auroc") for cell in cells))

    return Table(
        "dirichlet_readings",
        "Not in the paper. AUROC of the Dirichlet score under other interpretations of the text.",
        (Column(InDist("cifar10", "vgg13")), *(Column(Negative(name)) for name in negatives)),
        tuple(map(row, methods)),
        (
            "The paper gives no unit for its step of 0.01. We take it as a step on normalised "
            "pixels, which is 0.0025 on pixels in [0, 1].",
            _RELEASED,
        ),
        extra=True,
    )


TABLES = {
    1: _table1(),
    2: _detection(
        2,
        "VGG13",
        {
            InDist("cifar10", "vgg13"): ("mc_dropout", "learned_confidence"),
            InDist("svhn", "vgg13"): ("learned_confidence",),
        },
    ),
    3: _detection(
        3,
        "ResNet-18 and WideResNet-16-8",
        {InDist("cifar10", "resnet18"): ("semantic",), InDist("svhn", "wrn16_8"): ()},
    ),
    4: _detection(4, "WideResNet-28-10", {InDist("cifar100", "wrn28_10"): ("semantic",)}),
}
READINGS_TABLE = _readings()
