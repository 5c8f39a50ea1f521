"""Tables that give DVN its best chance. The paper has none of them."""

from oodrepro.core.cells import TEST_IMAGES, Cell
from oodrepro.methods.cells import measured_cell
from oodrepro.methods.records import CONTROLS, METHODS, ON_ANY_CLASSIFIER, READINGS, family
from oodrepro.papers.names import METRICS
from oodrepro.papers.table import DASH, Best, Column, InDist, Negative, Number, Printed, Row, Table

_OOD = ("svhn", "tinyimagenet_resize", "lsun_resize")
_ATTACKS = ("bim", "deepfool", "cw")
_DIAGNOSTIC = "dvn_normalised_negatives"
# These are measured with the paper's own variants, on its ResNet-34.
_LIKELIHOODS = ("dvn_learned_variance", "dvn_bernoulli")


def _cell(method: str, negative: str) -> Cell:
    backbone = "resnet34" if method in _LIKELIHOODS else "densenet100"
    return measured_cell("cifar10", backbone, negative, method)


def _same_images() -> Table:
    first = ("msp", "odin", "mahalanobis", "lid", "kd_pu", "dvn")
    ours = [method.name for method in family("feature_verifier")]
    others = [name for name in ON_ANY_CLASSIFIER if name not in first]
    methods = (*first, *sorted(others, key=lambda name: name in ours), *CONTROLS)
    negatives = ("svhn", "cifar10", "tinyimagenet_resize", *_ATTACKS)

    def row(in_dist: str, method: str) -> Row:
        def auroc(negative: str) -> Number | str:
            tuning = "adversarial" if negative in _ATTACKS else "ood"
            cell = measured_cell(in_dist, "densenet100", negative, method, tuning)
            # Each set is tested on the one that DVN's Table 2 gives it.
            unpaired = negative == ("svhn" if in_dist == "svhn" else "cifar10")
            # ODIN would be tuned on FGSM for these cells alone, at the cost of all the others.
            skipped = method == "odin" and negative in _ATTACKS
            return DASH if unpaired or skipped else Number(cell, "auroc")

        return (InDist(in_dist, "densenet100"), METHODS[method].title, *map(auroc, negatives))

    return Table(
        "dvn_same_images",
        "Ours, not in either paper. AUROC of DVN, its baselines and others, on the same images.",
        (Column("Classifier"), Column("Method"), *(Column(Negative(n)) for n in negatives)),
        tuple(row(name, method) for name in ("cifar10", "cifar100", "svhn") for method in methods),
        (
            "ODIN and Mahalanobis are tuned on validation images of each OOD set. Against attacks "
            "Mahalanobis is tuned on FGSM, as LID and KD+PU always are. No other detector is "
            "fitted on negatives.",
            "Roughness is the mean difference between neighbouring pixels. It learns nothing.",
        ),
        extra=True,
    )


def _readings() -> Table:
    narrow = (m.name for m in family("dvn") if m.group == READINGS and m.name != _DIAGNOSTIC)
    methods = ("dvn", *_LIKELIHOODS, *narrow)
    negatives = (*_OOD, *_ATTACKS)
    figures = ("probe_accuracy", "label_accuracy", "bits_per_dimension")

    def aurocs(method: str) -> list[Number]:
        return [Number(_cell(method, negative), "auroc") for negative in negatives]

    def control(method: str) -> Number:
        return Number(_cell(method, TEST_IMAGES), "auroc")

    def row(method: str) -> Row:
        held_out: list[Number | str] = [Number(_cell(method, "svhn"), name) for name in figures]
        # A Bernoulli likelihood of grey values has no code length.
        if method == "dvn_bernoulli":
            held_out[figures.index("bits_per_dimension")] = DASH
        has_control = method in ("dvn_reading_plain", _DIAGNOSTIC)
        title = "Diagnostic: " * (method == _DIAGNOSTIC) + METHODS[method].title
        title += " (on ResNet-34)" * (method in _LIKELIHOODS)
        return (title, *aurocs(method), control(method) if has_control else DASH, *held_out)

    best = (Best(tuple(_cell(m, negative) for m in methods), "auroc") for negative in negatives)
    blanks = [DASH] * (1 + len(figures))

    def printed(title: str, under: str) -> Row:
        # Table 3 names no validation for DVN.
        numbers = (
            Printed(_cell("dvn", n), "auroc", under if n in _OOD else "none") for n in negatives
        )
        return (f"Published, with validation on {title} samples", *numbers, *blanks)

    return Table(
        "dvn_readings",
        "Not in the paper. DVN under other interpretations of the text.",
        (
            Column(InDist("cifar10", "densenet100")),
            *(Column(Negative(name), "AUROC") for name in negatives),
            Column("Control", "AUROC"),
            *(Column(METRICS[name], "The verifier, on held-out images") for name in figures),
        ),
        (
            printed("OOD", "ood"),
            printed("adversarial", "adversarial"),
            *map(row, methods),
            ("The best of these, chosen on the test images", *best, *blanks),
            row(_DIAGNOSTIC),
        ),
        (
            "The best interpretation is chosen for each column after testing, so it is optimistic.",
            "The diagnostic normalises the negatives by mean and standard deviation, and leaves "
            "the positives in [0, 1]. Its control takes CIFAR-10's own test images as the "
            "negatives, on which a real detector gets 50. It affects no verdict, and nothing shows "
            "that the authors did this.",
            '"Label read from z" is the accuracy of a new classifier trained on samples of z. '
            '"Label found by the score" is how often the true label scores best. Chance is 10%.',
            "A uniform density has 8 bits per dimension. The paper's Gaussian of variance 1, on "
            "pixels in [0, 1], costs 9.33 even for a perfect reconstruction.",
            "With batch normalisation in training mode, each batch comes from one set. That leaks "
            "which images belong together.",
        ),
        decimals=2,
        units="as percentages except for bits per dimension",
        extra=True,
    )


def _ablations() -> Table:
    methods = ("dvn", "dvn_no_disentanglement", "dvn_gaussian_prior", "dvn_label_encoder")
    return Table(
        "dvn_ablations",
        "Not in the paper. AUROC of the ablations of DVN's Tables 5 to 7, on every OOD set.",
        (Column(InDist("cifar10", "densenet100")), *(Column(Negative(name)) for name in _OOD)),
        tuple(
            (METHODS[method].title, *(Number(_cell(method, name), "auroc") for name in _OOD))
            for method in methods
        ),
        ("The paper ablates on SVHN alone.",),
        decimals=2,
        extra=True,
    )


SAME_IMAGES = _same_images()
READINGS_TABLE = _readings()
ABLATIONS_TABLE = _ablations()
