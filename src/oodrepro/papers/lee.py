"""What Lee et al. (2018) publish about their released classifiers, to check a port against."""

from oodrepro.config.checkpoints import ACCURACY
from oodrepro.core.cells import ATTACKS

# Their DenseNets under FGSM, BIM, DeepFool and CW, over every test image.
_UNDER_ATTACK = {
    "mean_linf_normalised": {
        "cifar10": (0.21, 0.22, 0.30, 0.05),
        "cifar100": (0.21, 0.22, 0.25, 0.03),
        "svhn": (0.21, 0.22, 0.57, 0.12),
    },
    "accuracy_under_attack": {
        "cifar10": (20.04, 0.00, 0.23, 0.10),
        "cifar100": (4.86, 0.02, 0.23, 0.16),
        "svhn": (56.27, 0.67, 0.50, 0.54),
    },
}
# Maximum softmax on their DenseNets, which needs no tuning, by data set and negatives.
_MSP_METRICS = ("msp_tnr_at_tpr95", "msp_auroc", "msp_detection_accuracy")
_MSP = {
    ("cifar10", "svhn"): (40.2, 89.9, 83.2),
    ("cifar10", "tinyimagenet_resize"): (58.9, 94.1, 88.5),
    ("cifar10", "lsun_resize"): (66.6, 95.4, 90.3),
    ("cifar100", "svhn"): (26.7, 82.7, 75.6),
    ("cifar100", "tinyimagenet_resize"): (17.6, 71.7, 65.7),
    ("cifar100", "lsun_resize"): (16.7, 70.8, 64.9),
    ("svhn", "cifar10"): (69.3, 91.9, 86.6),
    ("svhn", "tinyimagenet_resize"): (79.8, 94.8, 90.2),
    ("svhn", "lsun_resize"): (77.1, 94.1, 89.1),
}

QUANTITY_TITLES = {
    "test_accuracy": "Clean accuracy",
    "mean_linf_normalised": "Mean L-infinity size, normalised",
    "accuracy_under_attack": "Accuracy under attack",
    "msp_tnr_at_tpr95": "MSP's TNR at 95% TPR",
    "msp_auroc": "MSP's AUROC",
    "msp_detection_accuracy": "MSP's detection accuracy",
}

# By quantity, classifier and negatives.
LEES_VALUES: dict[tuple[str, tuple[str, str], str], float] = {
    **{("test_accuracy", classifier, ""): value for classifier, value in ACCURACY.items()},
    **{
        (quantity, (in_dist, "densenet100"), attack): value
        for quantity, by_set in _UNDER_ATTACK.items()
        for in_dist, values in by_set.items()
        for attack, value in zip(ATTACKS, values, strict=True)
    },
    **{
        (quantity, (in_dist, "densenet100"), negative): value
        for (in_dist, negative), values in _MSP.items()
        for quantity, value in zip(_MSP_METRICS, values, strict=True)
    },
}
