"""What tables and figures call the sets, backbones, methods and metrics."""

from oodrepro.data.catalogue import SETS

BACKBONES = {
    "densenet100": "DenseNet-100",
    "resnet34": "ResNet-34",
    "resnet18": "ResNet-18",
    "vgg13": "VGG13",
    "wrn28_10": "WideResNet-28-10",
    "wrn16_8": "WideResNet-16-8",
    "show_attend_tell": "Captioner",
}

METHODS = {
    "cross_entropy": "Cross-entropy",
    "msp": "MSP",
    "odin": "ODIN",
    "mahalanobis": "SUF",
    "lid": "LID",
    "kd_pu": "KD+PU",
    "dvn": "DVN",
    "dvn_glow": "Glow-DVN",
    "dvn_pixelcnn": "PixelCNN-DVN",
    "mc_dropout": "BNN",
    "learned_confidence": "Confidence",
    "semantic": "Semantic",
    "dirichlet": "Dirichlet",
    "dirichlet_released": "Dirichlet (released code)",
}

METRICS = {
    "tnr_at_tpr95": "TNR at 95% TPR",
    "fpr_at_tpr95": "FPR at 95% TPR",
    "auroc": "AUROC",
    "aupr_in": "AUPR In",
    "aupr_out": "AUPR Out",
    "detection_accuracy": "Verification accuracy",
    "detection_error": "Detection error",
    "test_accuracy": "Test accuracy",
    "test_error": "Test error",
}


def set_title(name: str) -> str:
    return SETS[name].title if name in SETS else name.replace("_", " ").capitalize()


def backbone_title(name: str) -> str:
    return BACKBONES.get(name, name)
