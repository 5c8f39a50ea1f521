"""Tables 2-8 of Deep Verifier Networks."""

from oodrepro.core.cells import CAPTIONER, MISMATCHED_CAPTIONS, Cell
from oodrepro.methods.cells import measured_cell
from oodrepro.methods.records import METHODS
from oodrepro.papers.dvn.doubts import ODIN_BACKBONE_NOTE
from oodrepro.papers.names import METRICS
from oodrepro.papers.table import Column, InDist, Negative, Number, Row, Table

# The classifier of Tables 5-7.
ABLATED = ("cifar10", "resnet34")

_BACKBONES = ("densenet100", "resnet34")
_NEGATIVES = {
    "cifar10": ("svhn", "tinyimagenet_resize", "lsun_resize"),
    "cifar100": ("svhn", "tinyimagenet_resize", "lsun_resize"),
    "svhn": ("cifar10", "tinyimagenet_resize", "lsun_resize"),
}
_METRICS = ("tnr_at_tpr95", "auroc", "detection_accuracy")
_OTHER_NAME = 'The paper calls Mahalanobis "SUF".'


def _table2() -> Table:
    methods = ("odin", "mahalanobis", "dvn", "dvn_glow", "dvn_pixelcnn")
    halves = {
        "ood": "Validation on OOD samples",
        "adversarial": "Validation on adversarial samples",
    }
    columns = [("ood", m) for m in _METRICS] + [("adversarial", m) for m in _METRICS[:2]]

    def row(in_dist: str, backbone: str, negative: str, method: str) -> Row:
        numbers = (
            Number(measured_cell(in_dist, backbone, negative, method, half), m, printed_under=half)
            for half, m in columns
        )
        return (InDist(in_dist, backbone), Negative(negative), METHODS[method].title, *numbers)

    return Table(
        "dvn_table2",
        "DVN, Table 2. OOD verification of image classification under two validation set-ups.",
        (
            *map(Column, ("In-distribution", "OOD", "Method")),
            *(Column(METRICS[metric], halves[half]) for half, metric in columns),
        ),
        tuple(
            row(in_dist, backbone, negative, method)
            for backbone in _BACKBONES
            for in_dist, negatives in _NEGATIVES.items()
            for negative in negatives
            for method in methods
        ),
        notes=(
            _OTHER_NAME,
            "DVN and its variants are not tuned, so both halves show the same measurement.",
            f"Backbones: {ODIN_BACKBONE_NOTE}.",
        ),
    )


def _table3() -> Table:
    attacks = {"deepfool": "DeepFool", "cw": "CW", "bim": "BIM"}

    def row(in_dist: str, backbone: str, method: str) -> Row:
        cells = (measured_cell(in_dist, backbone, a, method, "adversarial") for a in attacks)
        numbers = (Number(cell, "auroc") for cell in cells)
        return (InDist(in_dist, backbone), METHODS[method].title, *numbers)

    return Table(
        "dvn_table3",
        "DVN, Table 3. AUROC of detecting adversarial examples.",
        tuple(map(Column, ("Classifier", "Method", *attacks.values()))),
        tuple(
            row(in_dist, backbone, method)
            for backbone in _BACKBONES
            for in_dist in _NEGATIVES
            for method in ("kd_pu", "lid", "mahalanobis", "dvn")
        ),
        notes=(
            "All but DVN are tuned on FGSM, and Mahalanobis pre-processes its input.",
            _OTHER_NAME,
        ),
        decimals=2,
    )


def _table4() -> Table:
    sets = ("cifar10", "cifar100")
    methods = {
        "odin_mahalanobis": "ODIN/Mahalanobis (with the input perturbation)",
        "cross_entropy": "DenseNet/DVN (without it)",
    }

    def error(in_dist: str, method: str) -> Number:
        return Number(measured_cell(in_dist, "densenet100", "", method), "test_error")

    return Table(
        "dvn_table4",
        "DVN, Table 4. Test error of DenseNet-100.",
        (Column("Method"), *(Column(InDist(name)) for name in sets)),
        tuple(
            (title, *(error(name, method) for name in sets)) for method, title in methods.items()
        ),
        decimals=2,
    )


def _ablation(number: int, subject: str, heading: str, methods: dict[str, str]) -> Table:
    def row(method: str, title: str) -> Row:
        cell = measured_cell(*ABLATED, "svhn", method)
        numbers = (Number(cell, metric) for metric in _METRICS[:2])
        return (InDist(cell.in_dist, cell.backbone), Negative(cell.negative), title, *numbers)

    titles = ("In-distribution", "OOD", heading, *(METRICS[metric] for metric in _METRICS[:2]))
    return Table(
        f"dvn_table{number}",
        f"DVN, Table {number}. {subject}",
        tuple(map(Column, titles)),
        tuple(row(method, title) for method, title in methods.items()),
    )


def _table8() -> Table:
    def row(in_dist: str, negative: str) -> Row:
        cell = Cell(in_dist, CAPTIONER, negative, "dvn", "none")
        return (InDist(in_dist), Negative(negative), *(Number(cell, m) for m in _METRICS))

    return Table(
        "dvn_table8",
        "DVN, Table 8. OOD verification of image captioning.",
        (Column("In-distribution"), Column("OOD"), *(Column(METRICS[m]) for m in _METRICS)),
        tuple(
            row(in_dist, negative)
            for in_dist, other in (("flowers102", "cub200"), ("cub200", "flowers102"))
            for negative in (other, "lsun", "coco", MISMATCHED_CAPTIONS)
        ),
        notes=(
            "Mismatched captions is a control that the paper lacks: "
            "the test images, each with another image's caption.",
        ),
    )


TABLES = {
    2: _table2(),
    3: _table3(),
    4: _table4(),
    5: _ablation(
        5,
        "With and without disentangling y from z.",
        "Disentangle",
        {"dvn": "Yes", "dvn_no_disentanglement": "No"},
    ),
    6: _ablation(
        6,
        "With and without q(z) in place of the prior p(z).",
        "q(z)",
        {"dvn": "Yes", "dvn_gaussian_prior": "No"},
    ),
    7: _ablation(
        7,
        "With and without the label as an input of the encoder.",
        "Encoder",
        {"dvn": "q(z|x)", "dvn_label_encoder": "q(z|x,y)"},
    ),
    8: _table8(),
}
