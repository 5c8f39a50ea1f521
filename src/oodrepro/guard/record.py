"""A guard as a plain record: what its file holds, and the model that stands beside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from oodrepro.adapters.tapped import TappedModel
from oodrepro.config.specs import MethodSpec
from oodrepro.core.provenance import DataRecord, Environment
from oodrepro.data.classes import Classes
from oodrepro.data.copies import Sketches
from oodrepro.data.depth import SIXTEEN_BITS, Depth
from oodrepro.data.pixels import Shape
from oodrepro.detectors.base import Detector
from oodrepro.formats.detectors import DetectorHeader
from oodrepro.guard.calibration import Calibration
from oodrepro.guard.references import ByClass
from oodrepro.methods.records import METHODS


class VerifierHeader(DetectorHeader):
    # What the guard reads, and what a model is given unless it is told otherwise.
    shape: Shape
    model_shape: Shape
    # The weights of the model whose insides or framing the guard depends on, if it does.
    model_fingerprint: str | None
    # They tell that model too, if a new version of its library holds the weights otherwise.
    model_answers: list[float] | None = None
    # What it then gave `test_cards`. Other code around the same weights gives something else.
    test_card_scores: list[float] | None = None
    # The first release read every 16-bit file at that depth.
    depth: Depth = SIXTEEN_BITS
    by_class: ByClass | None = None
    # The share of good images whose true label the detector finds the likeliest.
    agreement: float = 0
    data: DataRecord
    held_out: dict[str, float]
    environment: Environment
    # The names of the training images that a pretrained verifier can show, if they were kept.
    remembered: tuple[str, ...] = ()


def reads_model(method: str, spec: MethodSpec) -> bool:
    """Or else it needs only a label."""
    return not (spec.verifier or spec.encoder) or not METHODS[method].is_black_box


@dataclass(frozen=True, eq=False)
class Guard:
    header: VerifierHeader
    detector: Detector
    calibration: Calibration
    # Of the detector's own network, from before that was frozen.
    weights: Mapping[str, Tensor]
    # Of all the training images. Files before format 3 have none.
    sketches: Sketches | None
    # Of the training images in `header.remembered`.
    thumbnails: Tensor | None
    # It labels the images, and the detector may read it.
    model: TappedModel | None
    # At which new images are read. An old guard may be trusted with less than its header says.
    depth: Depth

    @cached_property
    def classes(self) -> Classes:
        return Classes(self.header.classes)

    @property
    def reads_model(self) -> bool:
        return reads_model(self.header.method, self.header.spec)

    @property
    def is_tied(self) -> bool:
        """Whether it depends on one model's insides or framing."""
        return self.header.model_fingerprint is not None

    @property
    def model_shape(self) -> Shape:
        return self.model.shape if self.model else self.header.shape

    @property
    def shape(self) -> Shape:
        """What the detector reads. A tied guard frames images as its model asks."""
        return self.model_shape if self.is_tied else self.header.shape
