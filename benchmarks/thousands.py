"""A guard on thousands of image files, against nearest neighbours written by hand with timm.

The encoder is ViT-Tiny at 112 x 112 pixels, so that one core can take so many. The good images have
no classes, and the guard's score is then the baseline's, standardised.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

import oodrepro
from benchmarks.race import AUROC_TOLERANCE, Race, auroc, timed
from benchmarks.serving import INT8_AUROC_LOSS
from benchmarks.workload import Workload, as_pixels
from oodrepro.compute.runtime import HOST, batch_size
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier
from oodrepro.guard.portable.runtime import session
from oodrepro.guard.portable.tracing import quietly
from oodrepro.measurements import Scores

_ENCODER, _SIDE = "vit_tiny_patch16_224.augreg_in21k_ft_in1k", 112
# A guard of so many training images compares an image with its ten nearest.
_FITTED, _NEIGHBOURS = 300, 10
_COMPARED = 100
_LEAST_CORRELATION = 0.9999


class _ByHand(nn.Module):
    known: Tensor

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.encoder = timm.create_model(f"local-dir:{root / 'encoder'}", pretrained=True)
        self.register_buffer("known", torch.load(root / "known.pt"))
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        pixels = interpolate(images.permute(0, 3, 1, 2) / 255, _SIDE, mode="bicubic").clamp(0, 1)
        features = normalize(self.encoder((2 * pixels - 1).contiguous()))
        return (features @ self.known.T).topk(_NEIGHBOURS).values.mean(1)


def _save_encoder(folder: Path) -> None:
    shape = {"img_size": _SIDE, "num_classes": 0}
    overlay = {"input_size": (3, _SIDE, _SIDE), "custom_load": False}
    library: Any = timm
    encoder = library.create_model(_ENCODER, True, pretrained_cfg_overlay=overlay, **shape)
    library.models._hub.save_for_hf(encoder, folder, model_args=shape, safe_serialization=True)


def _save_images(folder: Path, images: Tensor) -> None:
    folder.mkdir(parents=True)
    for row, pixels in enumerate(as_pixels(images)):
        Image.fromarray(pixels).save(folder / f"{row:06}.png")


@cache
def _fitted(workload: Workload) -> TemporaryDirectory[str]:
    root, half = Path((folder := TemporaryDirectory()).name), workload.sizes.files // 2
    _save_encoder(root / "encoder")
    _save_images(root / "train", workload.train.images[:_FITTED])
    _save_images(root / "compared", workload.train.images[-_COMPARED:])
    _save_images(root / "new" / "good", workload.test.images[:half])
    _save_images(root / "new" / "unwanted", workload.negatives[:half])
    oodrepro.fit(root / "train", root / "guard", encoder=root / "encoder", device="cpu")
    detector = oodrepro.Verifier(root / "guard", device="cpu").guard.detector
    assert isinstance(detector, PretrainedVerifier)
    torch.save(detector.likeness.features, root / "known.pt")
    return folder


def _verdicts(root: Path, score: Callable[[Tensor], Any]) -> Scores:
    """From the files to a CSV file."""
    files = ImageFolder(root / "new", np.array)
    batches = DataLoader(files, batch_size(HOST))
    scores = np.concatenate([score(images) for images, _ in batches], dtype=np.float64)
    pd.Series(scores, [path for path, _ in files.samples]).to_csv(root / "scores.csv")
    return scores


def _runner(path: Path) -> Callable[[Tensor], Any]:
    graph = session(path.read_bytes())

    def score(images: Tensor) -> Any:
        offered = {"images": images.numpy(), "labels": np.full(len(images), -1)}
        inputs = {each.name: offered[each.name] for each in graph.get_inputs()}
        return graph.run(["score"], inputs)[0]

    return score


@cache
def _by_hand(workload: Workload) -> tuple[float, Scores]:
    root = Path(_fitted(workload).name)
    return timed(lambda: _verdicts(root, _ByHand(root)))


def _against_by_hand(workload: Workload, seconds: float, scores: Scores, loss: float) -> Race:
    their_time, theirs = _by_hand(workload)
    found, expected = (auroc(side, len(side) // 2) for side in (scores, theirs))
    answers = f"{len(scores) / seconds:.3g} images a second, AUROC {found:.2f} for {expected:.2f}"
    return Race(seconds, their_time, found >= expected - loss, answers)


def verify(workload: Workload) -> Race:
    root = Path(_fitted(workload).name)
    paths = root / "guard", root / "new", root / "verdicts.csv"
    seconds, _ = timed(lambda: oodrepro.verify(*paths, device="cpu"))
    scores = pd.read_csv(paths[-1]).sort_values("image").score.to_numpy()
    race = _against_by_hand(workload, seconds, scores, AUROC_TOLERANCE)
    correlation = np.corrcoef(scores, _by_hand(workload)[1])[0, 1]
    return race._replace(agree=race.agree and correlation >= _LEAST_CORRELATION)


def int8(workload: Workload) -> Race:
    """The baseline stays in float32, so this shows what the int8 file gains."""
    root = Path(_fitted(workload).name)
    oodrepro.export(root / "guard", root / "int8.onnx", int8=True, calibration=root / "compared")
    seconds, scores = timed(lambda: _verdicts(root, _runner(root / "int8.onnx")))
    return _against_by_hand(workload, seconds, scores, INT8_AUROC_LOSS)


def export(workload: Workload) -> Race:
    """Against `torch.onnx.export` of the score alone, with no verdict and no check of the file."""
    root = Path(_fitted(workload).name)
    images = torch.from_numpy(as_pixels(workload.test.images[:_COMPARED]))

    def by_hand() -> None:
        names = {"input_names": ["images"], "output_names": ["score"]}
        options: dict[str, Any] = {"dynamic_shapes": [{0: torch.export.Dim.DYNAMIC}], **names}
        with quietly():
            program = torch.onnx.export(_ByHand(root), (images[:2],), verbose=False, **options)
        assert program
        program.save(root / "theirs.onnx")

    # The first export of a process also loads the exporter.
    with quietly():
        torch.onnx.export(nn.ReLU(), (torch.ones(1),), verbose=False)
    our_time, _ = timed(lambda: oodrepro.export(root / "guard", root / "ours.onnx"))
    their_time, _ = timed(by_hand)
    scores = [_runner(root / name)(images) for name in ("ours.onnx", "theirs.onnx")]
    correlation = np.corrcoef(scores)[0, 1]
    answers = f"the two files' scores correlate by {correlation:.6f}"
    return Race(our_time, their_time, correlation >= _LEAST_CORRELATION, answers)
