"""What the project knows of a method without running it."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field
from enum import Enum, auto

from oodrepro.config.settings import Settings
from oodrepro.methods.networks import NETWORKS, PLAIN, Network, Options


class Need(Enum):
    """What a detector reads of the classifier."""

    LABEL = auto()
    LOGITS = auto()
    STAGES = auto()
    GRADIENT = auto()
    # The linear layer that makes the logits.
    HEAD = auto()
    # With their common offset, which a softmax takes away.
    TRUE_LOGITS = auto()
    # Of classes that exclude each other.
    SOFTMAX = auto()


class Purpose(Enum):
    # It has a row in the tables that compare detectors.
    COMPARED = auto()
    # `evaluate` runs it. The benchmark does, on every classifier, if `methods` names it.
    ON_REQUEST = auto()
    # Its encoder saw outside data, so it has tables of its own. `evaluate` runs it on request.
    PRETRAINED = auto()
    # It learns nothing, and shows how easy a set of negatives is.
    CONTROL = auto()
    # It runs only where a table or a figure names it.
    ABLATION = auto()
    # It is told which images are the negatives, so it enters no verdict and no ranking.
    DIAGNOSTIC = auto()
    # It names only accuracy cells.
    ACCURACY = auto()


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    # `module:Class` under `oodrepro.detectors`.
    detector: str
    needs: Set[Need]
    # The keywords of the detector's constructor, and `keep` for a method that also decides.
    settings: Callable[[Settings], Options] = lambda settings: {}
    # Names of `NETWORKS`: the one under test, and the detector's own.
    classifier: str = PLAIN
    verifier: str | None = None
    # What it can be tuned on, as values of `Cell.validation`.
    validations: tuple[str, ...] = ("none",)
    purpose: Purpose = Purpose.COMPARED
    variant_of: str | None = None
    # Whether this variant is another way to read what its paper leaves open.
    is_reading: bool = False
    # What we had to guess of a baseline's workings, if anything.
    guessed: str = ""
    # What a ranking by AUROC hides, to follow its title in a note.
    caution: str = ""
    # What a user must know before they deploy it, to follow its name in a warning.
    caveat: str = ""
    # Whether `fit` learns from the held-out images, which can then no longer calibrate it.
    learns_from_held_out: bool = False
    # Whether it is useless as a guard if it cannot tell the classes apart.
    lives_on_classes: bool = False
    # Methods of one group are scored in one job, and share their forward passes.
    group: str | None = None
    # The detector that takes its place under Lee et al.'s protocol, and the settings that it fixes.
    under_lee: str | None = None
    lee_settings: Options = field(default_factory=dict)

    @property
    def networks(self) -> list[Network]:
        return [NETWORKS[name] for name in (self.classifier, self.verifier) if name]

    @property
    def is_main(self) -> bool:
        """Or else it is shown only where it is named."""
        return self.purpose not in (Purpose.ABLATION, Purpose.DIAGNOSTIC)

    @property
    def reads_captions(self) -> bool:
        return NETWORKS[self.classifier].reads_captions

    @property
    def is_black_box(self) -> bool:
        return self.needs <= {Need.LABEL}

    @property
    def takes_any_size(self) -> bool:
        """Or else only images of the benchmark's size."""
        return not self.verifier or NETWORKS[self.verifier].takes_any_size

    @property
    def runs_on_any_classifier(self) -> bool:
        return self.classifier == PLAIN and self.takes_any_size
