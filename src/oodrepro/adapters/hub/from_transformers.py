"""A transformers classifier. Its stages are its hidden states."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from oodrepro.adapters.hub.network import HubNetwork, ImageEncoder
from oodrepro.core.addresses import HubAddress
from oodrepro.core.errors import UserError
from oodrepro.data.pixels import Framed, Shape

library: Any = transformers


def _processed(processor: Any, image: Image.Image, **options: bool) -> Tensor:
    pixels: Tensor = processor(image, return_tensors="pt", **options)["pixel_values"][0]
    return pixels.float()


def _frame(processor: Any, image: Image.Image) -> NDArray[np.uint8]:
    # The last two are steps that only EfficientNet's and MobileViT's processors take.
    steps = ("do_rescale", "do_normalize", "include_top", "do_flip_channel_order")
    skipped = {step: False for step in steps if getattr(processor, step, False)}
    pixels = _processed(processor, image, **skipped)
    return pixels.round().clamp(0, 255).byte().permute(1, 2, 0).numpy()


def _output_names(labels: Mapping[int, str]) -> list[list[str]]:
    names = [str(labels[index]) for index in range(len(labels))]
    unnamed = all(name == f"LABEL_{index}" for index, name in enumerate(names))
    return [] if unnamed else [[name] for name in names]


def _classifier(address: HubAddress, options: Mapping[str, Any]) -> Any:
    # A configuration may otherwise name an attention kernel to be fetched from the hub and run.
    network, loading = library.AutoModelForImageClassification.from_pretrained(
        address.place, attn_implementation="eager", output_loading_info=True, **options
    )
    if missing := sorted(key for key in loading["missing_keys"] if "num_batches" not in key):
        raise UserError(
            f"{address} has no weights for {missing[0]}. Name a trained image classifier."
        )
    return network.float().eval()


def _options(address: HubAddress) -> dict[str, Any]:
    return {"revision": address.revision or "main", "trust_remote_code": False}


def _gain_and_offset(processor: Any) -> tuple[Tensor, Tensor]:
    """Processors spell their normalisation in many ways, so it is read from what they do."""
    black, white = (
        _processed(processor, Image.new("RGB", (64, 64), colour)).flatten(1).median(1).values
        for colour in ("black", "white")
    )
    return white - black, black


class _Encoder(ImageEncoder):
    takes_bgr = False
    has_class_token = False

    def features(self, pixels: Tensor) -> Tensor:
        output = self.network(pixel_values=pixels.flip(1) if self.takes_bgr else pixels)
        state: Tensor = output.last_hidden_state
        if state.ndim == 4:
            return state.mean((2, 3))
        return state[:, 0] if self.has_class_token else state.mean(1)


def open_encoder(address: HubAddress) -> ImageEncoder:
    """Its features are the last class token, or without one the mean of the last map."""
    options = _options(address)
    # None overrules a kernel that the configuration names, and leaves the choice to the library.
    network, loading = library.AutoModel.from_pretrained(
        address.place, attn_implementation=None, output_loading_info=True, **options
    )
    missing = {key for key in loading["missing_keys"] if "num_batches" not in key}
    # A classifier's file has no pooler, whose random weights would change the hash.
    if pooling := {key for key in missing if key.startswith("pooler.")}:
        network.pooler = None
    if missing - pooling:
        raise UserError(f"{address} has no weights for {min(missing - pooling)}. Name another.")
    # Of a model of images and text, only that half.
    network = getattr(network, "vision_model", network).float()
    processor = library.AutoImageProcessor.from_pretrained(address.place, **options)
    shape = Shape(*_processed(processor, Image.new("RGB", (64, 64))).shape[1:])
    encoder = _Encoder(network, shape, *_gain_and_offset(processor))
    encoder.takes_bgr = bool(getattr(processor, "do_flip_channel_order", False))
    tokens = ("cls_token", "class_embedding")
    encoder.has_class_token = any(name.endswith(tokens) for name in network.state_dict())
    return encoder


class TransformersNetwork(HubNetwork):
    def __init__(self, address: HubAddress) -> None:
        options = _options(address)
        network = _classifier(address, options)
        processor = library.AutoImageProcessor.from_pretrained(address.place, **options)
        noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
        expected = _processed(processor, noise)
        shape = Framed.by(partial(_frame, processor), *expected.shape[1:])
        names = _output_names(network.config.id2label)
        super().__init__(shape, *_gain_and_offset(processor), names)
        self.network = network
        self.is_multi_label = network.config.problem_type == "multi_label_classification"
        self._takes_bgr = bool(getattr(processor, "do_flip_channel_order", False))
        framed = torch.tensor(shape.frame(noise)).permute(2, 0, 1)[None] / 255
        ours = self._in_channel_order(framed * self.gain + self.offset)[0]
        keeps_size = _processed(processor, noise.resize((48, 96))).shape == expected.shape
        if not keeps_size or ((ours - expected).abs() > self.gain.abs().max() / 100).any():
            raise UserError(
                f"The image processor of {address} does more than bring images to one size and "
                "normalise them. Wrap the model in a function, and give that as file.py:name."
            )

    def _in_channel_order(self, pixels: Tensor) -> Tensor:
        return pixels.flip(1) if self._takes_bgr else pixels

    def _as_map(self, state: Tensor) -> Tensor:
        """Tokens are folded into their grid, without the class token and its like in front."""
        if state.ndim == 4:
            channels_last = state.shape[1] == state.shape[2] != state.shape[3]
            square = self.shape.height == self.shape.width
            return state.permute(0, 3, 1, 2) if channels_last and square else state
        tokens, patch = state.shape[1], getattr(self.network.config, "patch_size", None)
        grid = [side // patch for side in self.shape] if isinstance(patch, int) else [tokens, 1]
        if math.prod(grid) > tokens:
            grid = [tokens, 1]
        return state[:, -math.prod(grid) :].transpose(1, 2).reshape(len(state), -1, *grid)

    def logits_and_maps(self, pixels: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        output = self.network(
            self._in_channel_order(pixels), output_hidden_states=True, return_dict=True
        )
        states = output.get("reshaped_hidden_states") or output.get("hidden_states") or ()
        return output.logits, [self._as_map(state) for state in states]
