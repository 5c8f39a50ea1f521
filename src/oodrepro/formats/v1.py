"""All that only the files of earlier releases need. Never change what this finds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from oodrepro.adapters.hub.encoder import other_encoder
from oodrepro.adapters.hub.network import ImageEncoder
from oodrepro.adapters.tapped import TappedModel
from oodrepro.core.addresses import source_file
from oodrepro.core.storage import Header, fingerprint, sha256_of
from oodrepro.data.pixels import Shape
from oodrepro.detectors.calibration import threshold_rank

_LINEAR = (torch.nn.functional.linear, torch.ops.aten.linear.default)
# Of the feature verifier, whose files did not store them. They never follow a retuning.
_WEIGHTS = {"spectrum": 2, "features": 1, "label": 4, "activations": 1, "stability": 2}
_POWER = -0.25
# No sound file of the time before checksums holds a number near this.
_ABSURD = 1e15
_LONG_RUN = 64
# These start at zero, and stay there where no gradient arrives.
_SPARSE = ("label.weight", "write.weight", "top")


class _Tap(TorchFunctionMode):
    def __init__(self) -> None:
        self.maps: dict[tuple[int, ...], Tensor] = {}
        # The input, the weight and any bias of the last linear layer.
        self.linear: Sequence[Any] = ()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _LINEAR:
            self.linear = [*args, *(kwargs or {}).values()]
        elif isinstance(result, Tensor) and result.ndim == 4 and result.is_floating_point():
            size = result.shape[2:]
            convolved = "conv" in getattr(func, "__name__", "") and size != (1, 1)
            if convolved or size in self.maps:
                self.maps[size] = result
        return result


class Format1Model(TappedModel):
    """Verifiers of format 1 read the last map of each size, and the hidden layer or the logits."""

    def _as_logits(self, outputs: Tensor) -> Tensor:
        if self._gives_probabilities:
            outputs = outputs.clamp(min=torch.finfo().tiny).log()
        return outputs[:, self.columns]

    def _study(self, batch: Tensor) -> list[Tensor]:
        with _Tap() as tap:
            outputs = self.function.run(batch)
        self._gives_probabilities = bool(
            (outputs >= 0).all() and ((outputs.sum(1) - 1).abs() < 1e-4).all()
        )
        self._ends_in_linear = False
        if tap.linear and (direct := nn.functional.linear(*tap.linear)).shape == outputs.shape:
            ours, theirs = direct[:, self.columns].float(), self._as_logits(outputs)
            self._ends_in_linear = torch.allclose(
                ours.log_softmax(1), theirs.log_softmax(1), atol=1e-3
            )
        if self._ends_in_linear:
            _, weight, *bias = (part for part in tap.linear if part is not None)
            self._set_head(weight, bias[0] if bias else 0.0)
        return []

    def _stages(self, batch: Tensor) -> list[Tensor]:
        with _Tap() as tap:
            outputs = self.function.run(batch)
        hidden = tap.linear[0] if self._ends_in_linear else self._as_logits(outputs)
        maps = [stage.float() for stage in tap.maps.values() if len(stage) == len(batch)]
        if maps and maps[-1].shape[1] == self._head.in_features:
            maps.pop()
        return [*maps, hidden.float()[:, :, None, None]]


def upgrade_header(verifier: Header) -> None:
    # Only format 1 stored a module's path.
    if "detector" in verifier["spec"]:
        verifier["reading"] = {"stages_of_format_1": True}


def other_fingerprints(state: Mapping[str, Tensor], *, widened: bool = False) -> Iterator[str]:
    """Format 2 hashed a hub model's normalisation, whose last bit is not the same in every library.

    transformers 4 scales a pixel and then normalises it, and transformers 5 does both at once.
    """
    if "gain" in state:
        gain, offset = state["gain"].double(), state["offset"].double()
        mean, deviation = (each.round(decimals=5).float() for each in (-offset / gain, 1 / gain))
        for scale in (1, 255):
            black, white = ((level - mean * scale) / (deviation * scale) for level in (0, scale))
            tensors = {**state, "gain": white - black, "offset": black}.values()
            yield fingerprint(*((t.float() if widened else t).cpu().numpy() for t in tensors))


def upgraded_tensors(stored: dict[str, Tensor], encoder: ImageEncoder | None) -> dict[str, Tensor]:
    if encoder and "learned.encoder_hash" in stored:
        saved = bytes(stored["learned.encoder_hash"].tolist()).decode()
        if saved != encoder.fingerprint and saved not in other_fingerprints(encoder.state_dict()):
            raise other_encoder()
        thumbnails = stored["learned.thumbnails"]
        return stored | {"learned.encoder_answers": encoder.answers, "thumbnails": thumbnails}
    if "fitted.reference" not in stored:
        return stored
    tensors = {name: tensor for name, tensor in stored.items() if name.startswith("network.")}
    tensors |= {"reference": stored["fitted.reference"], "learned.power": torch.tensor(_POWER)}
    for name in (name for name in stored if name.startswith("fitted.")):
        kind, _, part = name.removeprefix("fitted.").partition(".")
        if part == "tail":
            tensors[f"learned.tails.{kind}.reference"] = stored[name]
            tensors[f"learned.weights.{kind}"] = torch.tensor(_WEIGHTS[kind])
        elif part:
            tensors[f"learned.densities.{kind}.{part}"] = stored[name]
    return tensors


def is_plausible(tensor: Tensor) -> bool:
    return bool((tensor.double().abs() < _ABSURD).all())


def repeated_values(tensor: Tensor) -> list[float]:
    """Each value that fills a long stretch of it, as after an overwrite."""
    values, lengths = torch.unique_consecutive(tensor, return_counts=True)
    return list(values[lengths >= _LONG_RUN].tolist())


def _could_be_learned(name: str, tensor: Tensor) -> bool:
    """Damage often leaves zeros or one repeated value, where training never does."""
    if not tensor.is_floating_point():
        return not tensor.ndim
    if name.endswith("reference"):
        return tensor.dtype == torch.float64 and int((tensor == 0).sum()) < 2 <= len(tensor)
    if name.endswith(("running_var", ".deviation", "means")):
        return bool(tensor.any())
    repeated = repeated_values(tensor) if tensor.ndim > 1 else []
    # These have many zeros, but an inverse.
    if name.endswith(("whitening", "permutation")):
        return bool(tensor.any(0).all() and tensor.any(1).all()) and not any(repeated)
    return tensor.numel() > 0 and not (any(repeated) if name.endswith(_SPARSE) else repeated)


def makes_sense(keep: float, classes: Sequence[str], tensors: Mapping[str, Tensor]) -> bool:
    """The most that can be asked of a verifier's file that has no checksum."""
    reference = tensors["reference"]
    return (
        0 < keep < 1
        and reference.ndim == 1
        and threshold_rank(keep, len(reference)) > 0
        and bool(reference.min() < reference.max())
        and len(set(classes)) == len(classes)
        and all(map(is_plausible, tensors.values()))
        and all(_could_be_learned(name, tensor) for name, tensor in tensors.items())
    )


def dark_images(shape: Shape) -> list[NDArray[np.uint8]]:
    """The first release turned 12-bit images almost black, and may then accept any such."""
    noise = np.random.default_rng(0).integers(0, 16, (*shape, 3), np.uint8)
    return [noise >> bits for bits in range(5)]


def is_unedited(address: str, source: str) -> bool:
    """Measurements knew a user's code by the hash of its whole file, if it was not installed."""
    path = source_file(address) if source and not Path(address).is_dir() else None
    return not path or sha256_of(path).startswith(source)
