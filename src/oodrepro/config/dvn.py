"""Settings of Deep Verifier Networks."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from oodrepro.config.base import ImageCount, Recipe, Section, Share, adam


class DvnNetwork(Section):
    # The size of z.
    latent: PositiveInt = 128
    # Of a pixel, around a sigmoid in [0, 1]. The learned variance is one scalar.
    likelihood: Literal["unit_gaussian", "learned_variance", "bernoulli"] = "unit_gaussian"
    # The paper's lambda, against a likelihood summed over pixels. The paper gives no value. Of
    # 0, 1, 10 and 100, this gave the true label the best bound most often on held-out images.
    information_weight: NonNegativeFloat = 10
    # q(z|x,y) in place of q(z|x). The label enters at the last layer.
    encoder_sees_label: bool = False
    # Hidden units of the critic T and of the discriminator D_z.
    critic_width: PositiveInt = 256
    # D_z is trained once the encoder is final.
    prior_recipe: Recipe = adam(10, batch_size=256)


class DvnReadingNetwork(DvnNetwork):
    """What the further readings of the paper may change."""

    # Of the critic, for each step of the VAE.
    critic_steps: PositiveInt = 1
    label_at_every_layer: bool = False
    # Batch normalisation stays in training mode, so that a score depends on the image's batch.
    batch_statistics: bool = False


class DvnScore(Section):
    # The paper's k.
    samples: PositiveInt = 100
    # q(z), or the standard normal p(z).
    prior: Literal["aggregate", "gaussian"] = "aggregate"
    # The share of held-out images that the threshold keeps.
    keep: Share = 0.95


class DvnSettings(Section):
    # Our choice, and not tuned.
    recipe: Recipe = adam(100)
    # The recipe of every network of the methods `dvn_reading_*`.
    readings: Recipe = adam(100)
    # The shortest of the methods `dvn_length_*`, which show whether longer training matters.
    lengths: Recipe = adam(100, width=0.25)
    network: DvnNetwork = DvnNetwork()
    score: DvnScore = DvnScore()


class GlowNetwork(Section):
    # Scales, and steps of flow in each.
    levels: Literal[1, 2, 3, 4] = 3
    depth: PositiveInt = 32


class GlowSettings(Section):
    recipe: Recipe = adam(100, batch_size=64, clip_norm=50)
    network: GlowNetwork = GlowNetwork()


class PixelCnnNetwork(Section):
    # Gated layers, and logistics for each pixel.
    layers: PositiveInt = 15
    mixtures: PositiveInt = 5


class PixelCnnSettings(Section):
    recipe: Recipe = adam(100, batch_size=64, clip_norm=5)
    network: PixelCnnNetwork = PixelCnnNetwork()


class CaptionerNetwork(Section):
    # Known words, and words in a caption.
    vocabulary: Annotated[int, Field(ge=10)] = 3000
    words: PositiveInt = 24


class CaptionVerifierNetwork(DvnNetwork):
    latent: PositiveInt = 100
    # The size of a caption's embedding, and of what the verifier projects it to.
    embedding: PositiveInt = 1024
    code: PositiveInt = 128
    # The text encoder is trained first, and then frozen.
    text_recipe: Recipe = adam(200, batch_size=64, clip_norm=5, shift=4, flip=True)


class CaptionsSettings(Section):
    # These sets are too small for `splits.held_out`.
    held_out: ImageCount = 300
    captioner: CaptionerNetwork = CaptionerNetwork()
    recipe: Recipe = adam(300, batch_size=64, flip=True)
    network: CaptionVerifierNetwork = CaptionVerifierNetwork()
