"""Settings of the variational Dirichlet framework."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from oodrepro.config.base import Chance, PixelStep, Section, Share

Prior = Literal["ground_truth", "prediction", "uniform", "none", "released"]
CopyGradient = Literal["none", "posterior", "both"]
Smoothing = Literal[
    "log1p", "sqrt", "cbrt", "identity", "square", "sigmoid", "softsign", "released"
]


class DirichletLoss(Section):
    prior: Prior = "ground_truth"
    # The weight of the KL term.
    eta: NonNegativeFloat = 0.01
    # Through which side of the KL term the copied value takes a gradient. The text is silent, but
    # copies it to free it from that term, so by default it is a constant on both sides. `posterior`
    # pushes the copied logit up by the sum of the other concentrations, and overflows at the
    # paper's rate of 0.1.
    copy_gradient: CopyGradient = "none"


class DirichletScore(Section):
    smoothing: Smoothing = "log1p"
    # The paper's 0.01, read as a step on normalised pixels.
    step: PixelStep = 0.0025


class Released(Section):
    """Where the first author's code differs from the text, beyond its prior and smoothing.

    It is commit 04ad55b of the fork sakshamgarg/Dirichlet-Out-of-Distribution-Detection.
    """

    step: PixelStep = 0.00125
    cutout: NonNegativeInt = 16
    cutout_share: Chance = 0.5
    # These two hold for VGG13 alone.
    dropout: Share = 0.5
    clip_norm: PositiveFloat = 5


class DirichletSettings(Section):
    loss: DirichletLoss = DirichletLoss()
    score: DirichletScore = DirichletScore()
    released: Released = Released()
