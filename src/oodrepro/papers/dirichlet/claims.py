"""What the variational Dirichlet framework claims."""

from itertools import product

from oodrepro.papers.claims import Claim, beats, more_accurate
from oodrepro.papers.dirichlet.figures import FIGURES
from oodrepro.papers.dirichlet.tables import TABLES

_DETECTION_TABLES = (TABLES[2], TABLES[3], TABLES[4])
_COMPRESSING = ("dirichlet", "dirichlet_smoothing_sqrt", "dirichlet_smoothing_cbrt")
_OTHER_FUNCTIONS = [
    f"dirichlet_smoothing_{f}" for f in ("identity", "square", "sigmoid", "softsign")
]

CLAIMS = (
    Claim(
        "dirichlet_keeps_accuracy",
        "The Dirichlet loss costs almost no accuracy",
        "Table 1",
        more_accurate("dirichlet", "cross_entropy", TABLES[1]),
        metric="test_accuracy",
        # Just past the largest loss that the table prints.
        threshold=-1,
    ),
    *(
        Claim(
            f"dirichlet_beats_{rival}",
            f"The Dirichlet score beats {title}",
            source,
            beats("dirichlet", [rival], *_DETECTION_TABLES),
        )
        for rival, title, source in (
            ("msp", "MSP (maximum softmax)", "Tables 2-4"),
            ("odin", "ODIN", "Tables 2-4"),
            ("mc_dropout", "MC dropout", "Table 2"),
            ("learned_confidence", "learned confidence", "Table 2"),
            ("semantic", "semantic labels", "Tables 3-4"),
        )
    ),
    Claim(
        "dirichlet_smoothing_helps",
        "Smoothing helps, with and without the input perturbation",
        "Figure 5",
        beats("dirichlet_no_step", ["dirichlet_plain"], FIGURES[5])
        + beats("dirichlet", ["dirichlet_smoothing_identity"], FIGURES[5]),
        ablation=True,
    ),
    Claim(
        "dirichlet_step_helps",
        "The input perturbation helps on top of smoothing",
        "Figure 5",
        beats("dirichlet", ["dirichlet_no_step"], FIGURES[5]),
        ablation=True,
    ),
    Claim(
        "dirichlet_prior_is_best",
        "The ground-truth-preserving prior is the best of four",
        "Figure 6",
        beats(
            "dirichlet",
            [f"dirichlet_prior_{prior}" for prior in ("none", "uniform", "prediction")],
            FIGURES[6],
        ),
        needs="all",
        ablation=True,
    ),
    Claim(
        "dirichlet_compression_is_best",
        "Compressive, unbounded smoothing functions beat the others",
        "Figure 7",
        tuple(
            pair
            for function, other in product(_COMPRESSING, _OTHER_FUNCTIONS)
            for pair in beats(function, [other], FIGURES[7])
        ),
        # Or the wins over bounded functions alone would vouch for compression too.
        needs="all",
        ablation=True,
    ),
    Claim(
        "dirichlet_eta_has_an_optimum",
        "Detection suffers both without the KL term and with a heavy one",
        "Figure 8",
        beats("dirichlet", ["dirichlet_eta_0", "dirichlet_eta_10"], FIGURES[8]),
        metric="detection_accuracy",
        needs="all",
        ablation=True,
    ),
    Claim(
        "dirichlet_heavy_eta_costs_accuracy",
        "A heavy KL term costs accuracy",
        "Figure 8",
        more_accurate("dirichlet", "dirichlet_eta_10", FIGURES[8]),
        metric="test_accuracy",
    ),
)
