"""Figures 3 and 4 of Deep Verifier Networks, and one on the length of its training."""

from oodrepro.methods.networks import LENGTHS
from oodrepro.papers.figures import Figure

FIGURES = {
    3: Figure(
        "dvn_figure3",
        "DVN, Figure 3. TPR and FPR against the threshold",
        "thresholds",
        "cifar10",
        "densenet100",
        ("tinyimagenet_resize", "lsun_resize", "gaussian_noise", "uniform_noise"),
        {"dvn": "DVN"},
    ),
    4: Figure(
        "dvn_figure4",
        "DVN, Figure 4. DVN against the maximum softmax probability",
        "curves",
        "tinyimagenet",
        "densenet100",
        ("lsun_resize",),
        {"dvn": "DVN", "msp": "MSP"},
    ),
}

LENGTHS_FIGURE = Figure(
    "dvn_lengths",
    "Not in the paper. DVN against the length of its training",
    "lengths",
    "cifar10",
    "densenet100",
    ("svhn", "tinyimagenet_resize", "lsun_resize", "bim"),
    {f"dvn_length_{times}": "DVN" for times in LENGTHS},
    extra=True,
)
