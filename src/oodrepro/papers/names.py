"""What tables and figures call the sets, backbones, methods and metrics."""

from oodrepro.core.cells import BUDGETS, NOISY_TWINS, Cell, architecture_of, is_image_set, loss_of
from oodrepro.data.catalogue import SETS
from oodrepro.methods.records import method_of

TOY_NOTE = "Toy results: tiny models on toy images. They say nothing about the papers' numbers."

BACKBONE_TITLES = {
    "densenet100": "DenseNet-100",
    "resnet34": "ResNet-34",
    "resnet18": "ResNet-18",
    "vgg13": "VGG13",
    "wrn28_10": "WideResNet-28-10",
    "wrn16_8": "WideResNet-16-8",
    "show_attend_tell": "Captioner",
}

METRICS = {
    "tnr_at_tpr95": "TNR at 95% TPR",
    "fpr_at_tpr95": "FPR at 95% TPR",
    "auroc": "AUROC",
    "aupr_in": "AUPR In",
    "aupr_out": "AUPR Out",
    "detection_accuracy": "Verification accuracy",
    "fpr_at_tpr95_ood_positive": "FPR at 95% TPR, OOD as positive",
    "detection_error": "Detection error",
    "test_accuracy": "Test accuracy",
    "test_error": "Test error",
    "clean_accepted": "Clean images accepted",
    "negatives_accepted": "Negatives accepted",
    "attack_success": "Classifier fooled",
    "fooled_and_accepted": "Fooled, and accepted",
    "probe_accuracy": "Label read from z",
    "label_accuracy": "Label found by the score",
    "bits_per_dimension": "Bits per dimension",
}

_OWN = {"own_images": "Your images", "own_model": "your model"}
_TUNED_ON = {"ood": "the tested set", "adversarial": "FGSM"}
_ATTACKS = {"fgsm": "FGSM", "bim": "BIM", "deepfool": "DeepFool", "cw": "CW"}


def set_title(name: str) -> str:
    if name in SETS:
        return SETS[name].title
    # A user's set keeps its name as it is.
    if is_image_set(name):
        return _OWN.get(name, name)
    if name in BUDGETS:
        return f"Adaptive PGD at {255 * BUDGETS[name]:.0f}/255"
    if name.endswith(NOISY_TWINS):
        return f"{set_title(name.removesuffix(NOISY_TWINS))} with noisy copies"
    first, *others = name.replace("jpeg", "JPEG").replace("pgd", "PGD").split("_")
    return " ".join([_ATTACKS.get(first, first.capitalize()), *others])


def backbone_title(name: str) -> str:
    if loss := loss_of(name):
        return f"{backbone_title(architecture_of(name))} trained by {loss}"
    return (BACKBONE_TITLES | _OWN).get(name, name)


def cell_title(cell: Cell) -> str:
    """Everything about a cell but its method."""
    model = f"{set_title(cell.in_dist)}, {backbone_title(cell.backbone)}"
    return f"{model}, against {set_title(cell.negative)}" if cell.negative else model


def method_title(cell: Cell) -> str:
    title, name = method_of(cell).title, cell.tuning_set()
    tuned_on = set_title(name) if name else _TUNED_ON.get(cell.validation)
    return f"{title} (tuned on {tuned_on})" if tuned_on else title
