"""What a user adds to the benchmark."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from oodrepro.config.base import Folder, Section


def _usable(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name.islower() and len(name) <= 60):
        raise ValueError("use lower-case letters, digits and underscores, with a letter first")
    return name


def _expanded(address: str) -> str:
    return address if address.startswith("hf://") else str(Path(address).expanduser())


def _or_short_form(key: str) -> BeforeValidator:
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str | Path | list) else value
    )


Name = Annotated[str, AfterValidator(_usable)]
Address = Annotated[str, AfterValidator(_expanded)]


class _Titled(Section):
    # What tables call it. It is left out of every dump, so a new title measures nothing again.
    title: Annotated[str, Field(max_length=60, exclude=True)] = ""


class OwnImages(_Titled):
    path: Folder


class OwnDetectorSettings(_Titled):
    """It is tested on every backbone's image sets and attacks, and on the user's own."""

    # `module:Class` or `file.py:Class`.
    code: Address
    # Keywords for its constructor. Under `tune_on`, a list holds the values to search.
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    # Whether its `tune` is called, as ODIN's is.
    tuned: bool = False


class OwnLoss(_Titled):
    """Each backbone that the run trains by cross-entropy is also trained by it."""

    # `module:Class` or `file.py:Class`. An instance is called with logits and labels.
    code: Address
    # Keywords for its constructor.
    settings: dict[str, JsonValue] = Field(default_factory=dict)


class OwnModel(_Titled):
    """A classifier of 32x32 images. DVN and the detectors are tested on it.

    A hub model gets the images enlarged whole. The verifiers calibrate on held-out training images,
    and accept too few if it has trained on those. It is measured again when its weights change, or
    what it computes from them.
    """

    # `hf://ORG/NAME` or such a folder, a `torch.export` file, `module:name` or `file.py:name`.
    # Several are the seeds of one classifier, numbered from 0.
    model: Address | Annotated[list[Address], Field(min_length=1)]
    # `cifar10`, `cifar100` or `svhn`.
    trained_on: str = "cifar10"
    # The output of a class, by name or by index, where the class's own name does not tell.
    class_map: dict[str, str | int] = Field(default_factory=dict)
    # The stages that detectors read, numbered from 1.
    layers: Annotated[list[int], Field(min_length=1)] | None = None

    @property
    def checkpoints(self) -> list[str]:
        return [self.model] if isinstance(self.model, str) else self.model


class Own(Section):
    """The names given here work in `methods`, `negatives` and `backbones`."""

    detectors: dict[Name, Annotated[OwnDetectorSettings, _or_short_form("code")]] = Field(
        default_factory=dict
    )
    losses: dict[Name, Annotated[OwnLoss, _or_short_form("code")]] = Field(default_factory=dict)
    # Paths to images, which are resized to 32x32. Unless `tune_on` names them, they are tested on
    # ResNet-34 with CIFAR-10, on the classifiers below, and on all of DVN's if `negatives` says so.
    negatives: dict[Name, Annotated[OwnImages, _or_short_form("path")]] = Field(
        default_factory=dict
    )
    classifiers: dict[Name, Annotated[OwnModel, _or_short_form("model")]] = Field(
        default_factory=dict
    )

    @property
    def titles(self) -> dict[str, dict[str, str]]:
        """By section and name. A section without any is left out."""
        found = {
            key: {n: each.title for n, each in part.items() if each.title} for key, part in self
        }
        return {key: titles for key, titles in found.items() if titles}
