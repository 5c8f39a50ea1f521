"""Figures 4-8 of the variational Dirichlet framework."""

from oodrepro.papers.figures import Figure


def _ablation(number: int, subject: str, methods: dict[str, str]) -> Figure:
    return Figure(
        f"dirichlet_figure{number}",
        f"Dirichlet, Figure {number}. {subject}",
        "bars",
        "cifar10",
        "vgg13",
        ("isun", "lsun_resize"),
        methods,
    )


FIGURES = {
    4: Figure(
        "dirichlet_figure4",
        "Dirichlet, Figure 4. Concentration and confidence before and after smoothing",
        "histograms",
        "cifar10",
        "vgg13",
        ("isun",),
        {"dirichlet_plain": "before smoothing", "dirichlet_no_step": "after smoothing"},
    ),
    5: _ablation(
        5,
        "Smoothing and the input perturbation",
        {
            "dirichlet_plain": "Neither",
            "dirichlet_no_step": "Smoothing only",
            "dirichlet_smoothing_identity": "Step only",
            "dirichlet": "Both",
        },
    ),
    6: _ablation(
        6,
        "The prior",
        {
            "dirichlet_prior_none": "None",
            "dirichlet_prior_uniform": "Uniform",
            "dirichlet_prior_prediction": "Prediction-preserving",
            "dirichlet": "Ground-truth-preserving",
        },
    ),
    7: _ablation(
        7,
        "The smoothing function",
        {
            "dirichlet_smoothing_sqrt": "Square root",
            "dirichlet_smoothing_cbrt": "Cube root",
            "dirichlet": "log(1 + x)",
            "dirichlet_smoothing_identity": "Identity",
            "dirichlet_smoothing_square": "Square",
            "dirichlet_smoothing_sigmoid": "Sigmoid",
            "dirichlet_smoothing_softsign": "Softsign",
        },
    ),
    8: Figure(
        "dirichlet_figure8",
        "Dirichlet, Figure 8. The weight of the KL term",
        "eta",
        "cifar10",
        "resnet18",
        ("", "isun"),
        {
            "dirichlet_eta_0": "0",
            "dirichlet": "0.01",
            "dirichlet_eta_0.1": "0.1",
            "dirichlet_eta_1": "1",
            "dirichlet_eta_10": "10",
        },
    ),
}
