"""Settings of the verifier on a frozen, pretrained encoder. They are the same for all negatives."""

from pydantic import NonNegativeInt, PositiveInt

from oodrepro.config.base import ImageCount, Section, Share

DEFAULT_ENCODER = "hf://facebook/dinov2-small"
# What it means without a revision.
DEFAULT_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
# One small layer of random weights, with which the demo runs offline.
UNTRAINED = "untrained"

# Each kind of evidence, and its weight in the score.
BLACK_BOX = dict.fromkeys(("distance", "appearance", "neighbours", "label"), 0.25)
WITH_CLASSIFIER = BLACK_BOX | {"activations": 1.0, "confidence": 2.0}
# The spectrum notices JPEG and resizing as it does noise.
STRICT = WITH_CLASSIFIER | {"spectrum": 1.0}
# With one class, there is no other to compare with, and `distance` added nothing.
ONE_CLASS = {"neighbours": 1.0}
# In a guard, the evidence that compares classes counts for at most so many deviations against an
# image. Unbounded, it puts an odd but good image far below foreign ones.
GUARD_BOUNDS = {"appearance": 2.0, "label": 2.0}


class RestartedPgd(Section):
    steps: PositiveInt = 50
    restarts: NonNegativeInt = 2
    images: PositiveInt = 200


class PretrainedVerifierSettings(Section):
    # hf://ORG/NAME, or a folder of timm or transformers.
    encoder: str = DEFAULT_ENCODER
    # The share of in-distribution images that are accepted.
    keep: Share = 0.95
    # At most so many training images, shared evenly among the classes.
    remembered: ImageCount = 10_000
    # At most so many images of each OOD set, and of each attack or harmless change.
    tested: ImageCount | None = None
    changed: ImageCount | None = None
    attack: RestartedPgd = RestartedPgd()
