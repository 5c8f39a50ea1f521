"""What Deep Verifier Networks claims."""

from functools import partial
from typing import Any

from oodrepro.core.cells import MISMATCHED_CAPTIONS
from oodrepro.methods.cells import measured_cell
from oodrepro.papers.claims import Claim, Pair, beats, cells_of, more_accurate
from oodrepro.papers.dvn.figures import FIGURES
from oodrepro.papers.dvn.readings import ABLATIONS_TABLE
from oodrepro.papers.dvn.tables import ABLATED, TABLES


def _exceeds(name: str, statement: str, table: int, auroc: float) -> Claim:
    # The control with mismatched captions is not the paper's.
    cells = (c for c in cells_of("dvn", TABLES[table]) if c.negative != MISMATCHED_CAPTIONS)
    return Claim(name, statement, f"Table {table}", tuple(map(Pair, cells)), threshold=auroc)


def _beats(name: str, statement: str, table: int, *rivals: str, **rule: Any) -> Claim:
    return Claim(name, statement, f"Table {table}", beats("dvn", rivals, TABLES[table]), **rule)


_variant = partial(_beats, ablation=True)


def _ablation(name: str, statement: str, table: int, rival: str) -> Claim:
    cells = cells_of(rival, ABLATIONS_TABLE)
    cells += [cell._replace(backbone=ABLATED[1]) for cell in cells]
    pairs = tuple(Pair(cell._replace(method="dvn"), cell) for cell in cells)
    source = f"Table {table}, which we extend to CIFAR-10's other OOD sets and its DenseNet"
    return Claim(name, statement, source, pairs, ablation=True)


CLAIMS = (
    _exceeds("dvn_detects_ood", "DVN separates out-of-distribution images well", 2, 90),
    _exceeds(
        "dvn_detects_attacks",
        "DVN separates adversarial images well, without having seen any",
        3,
        90,
    ),
    _beats(
        "dvn_beats_mahalanobis",
        "DVN beats Mahalanobis on out-of-distribution images",
        2,
        "mahalanobis",
    ),
    _beats("dvn_beats_odin", "DVN beats ODIN on out-of-distribution images", 2, "odin"),
    Claim(
        "dvn_beats_msp",
        "DVN beats MSP (maximum softmax)",
        "Figure 4, which we extend to the pairs of Table 2",
        tuple(
            Pair(c, measured_cell(*c[:3], "msp")) for c in cells_of("dvn", FIGURES[4], TABLES[2])
        ),
    ),
    _beats(
        "dvn_beats_attack_detectors",
        "DVN beats Mahalanobis, LID and KD+PU on attacks that none has seen",
        3,
        "mahalanobis",
        "lid",
        "kd_pu",
    ),
    _variant("dvn_vae_beats_glow", "The VAE is a better verifier than Glow", 2, "dvn_glow"),
    _variant(
        "dvn_vae_beats_pixelcnn", "The VAE is a better verifier than PixelCNN", 2, "dvn_pixelcnn"
    ),
    Claim(
        "dvn_input_step_costs_accuracy",
        "ODIN's input perturbation makes the classifier less accurate",
        "Table 4",
        more_accurate("cross_entropy", "odin_mahalanobis", TABLES[4]),
        metric="test_accuracy",
    ),
    _ablation(
        "dvn_disentangling_helps", "Disentangling z from y helps", 5, "dvn_no_disentanglement"
    ),
    _ablation("dvn_prior_helps", "The q(z) prior helps", 6, "dvn_gaussian_prior"),
    _ablation(
        "dvn_blind_encoder_helps", "Hiding the label from the encoder helps", 7, "dvn_label_encoder"
    ),
    _exceeds("dvn_verifies_captions", "DVN carries over to captioning", 8, 55),
)
