"""Settings of the project's own verifier. They are the same for every set of negatives."""

from oodrepro.config.base import PixelStep, Recipe, Section, Share

BLACK_BOX_EVIDENCE = ("texture", "label")
EVIDENCE = (*BLACK_BOX_EVIDENCE, "activations")


class EncoderNetwork(Section):
    # The robust encoder's training noise has a deviation of up to this.
    noise: PixelStep = 0.15


class VerifierScore(Section):
    # The share of in-distribution images that are accepted.
    keep: Share = 0.95


class FeatureVerifier(Section):
    recipe: Recipe = Recipe(epochs=40, schedule="one_cycle", weight_decay=5e-4, shift=4, flip=True)
    network: EncoderNetwork = EncoderNetwork()
    score: VerifierScore = VerifierScore()
