"""Write a guard as one ONNX file, and check it against the guard."""

import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image
from scipy import stats

from oodrepro.adapters.own import ModelSource
from oodrepro.compute.isolation import isolated
from oodrepro.core.errors import UserError
from oodrepro.core.storage import atomic
from oodrepro.data.collection import Collection, Location
from oodrepro.data.pixels import Shape
from oodrepro.detectors.base import readers_of
from oodrepro.formats.detectors import method_in
from oodrepro.guard.calibrate import recalibrated
from oodrepro.guard.calibration import Calibration
from oodrepro.guard.outputs import GRAPH, require_writable_file
from oodrepro.guard.own_model import is_order_open
from oodrepro.guard.portable.joining import joined
from oodrepro.guard.portable.parts import Judge, Labeller, Scorer
from oodrepro.guard.portable.resizing import resizing_of
from oodrepro.guard.portable.runtime import GraphDetector, quantised, session
from oodrepro.guard.portable.tracing import traced
from oodrepro.guard.predictions import NO_LABEL
from oodrepro.guard.verifier import Verifier
from oodrepro.methods.records import EXPORTABLE
from oodrepro.networks.model import test_cards

logger = logging.getLogger(__name__)

# Protocol buffers hold 2 GiB.
_MOST_BYTES = 2 * 10**9
# Of a score's distance from the usual, plus the calibration scores' deviation.
_ROUNDING = 0.01
_COMPARED = 50


def _shapes(loaded: Verifier) -> dict[str, Shape]:
    """Of each input of images. A model that takes other pixels than the guard has its own."""
    differs = loaded._classifier and loaded._model_shape != loaded._shape
    return {"images": loaded._shape} | ({"model_images": loaded._model_shape} if differs else {})


def _cards(shape: Shape) -> torch.Tensor:
    """The test cards, as the file takes images."""
    return (255 * test_cards(shape)).byte().permute(0, 2, 3, 1).contiguous()


def _require_size(loaded: Verifier) -> None:
    weights = loaded._classifier.function.state() if loaded._classifier else {}
    encoder = getattr(loaded._detector, "network", torch.nn.Module()).state_dict()
    tensors = (
        each for part in (weights, encoder, loaded._detector.state()) for each in part.values()
    )
    if (size := sum(getattr(each, "nbytes", 0) for each in tensors)) > _MOST_BYTES:
        raise UserError(
            f"The guard and its networks take {size / 1e9:.1f} GB, and an ONNX file holds 2. "
            "Choose a smaller model or encoder, or serve it with torch."
        )


def _require_known_order(loaded: Verifier) -> None:
    """`verify` finds out from the images, which a graph cannot."""
    model = loaded._classifier
    if model and not loaded._made.model_fingerprint and is_order_open(model, loaded._classes):
        raise UserError(
            "The model's outputs may follow the numbered classes as 1, 2, 10 or as 1, 10, 2. "
            "Give --class-map."
        )


def _scorer(loaded: Verifier) -> onnx.ModelProto:
    model = loaded._classifier if loaded._reads else None
    module = Scorer(loaded._detector, len(loaded.classes), model, readers_of([loaded._made.spec]))
    inputs = {"images": _cards(loaded._shape)[0]} | ({} if model else {"labels": torch.tensor(0)})
    return traced(module, inputs, ["label", "score", "is_own"])


def _whole(loaded: Verifier, scorer: onnx.ModelProto, metadata: dict[str, Any]) -> bytes:
    parts = [scorer]
    if loaded._classifier and not loaded._reads:
        name, shape = list(_shapes(loaded).items())[-1]
        parts.insert(0, traced(Labeller(loaded._classifier), {name: _cards(shape)[0]}, ["labels"]))
    scored = {"label": torch.tensor(0), "score": torch.zeros(()).double()}
    inputs = scored | {"is_own": torch.tensor(True)}
    parts.append(traced(Judge(loaded._calibration), inputs, ["p_value", "accepted"]))
    return joined(parts, metadata | {"accept": loaded._calibration.given.keep})


def _require_same(graph: bytes, loaded: Verifier) -> None:
    """On test cards, under each kind of label that the file takes."""
    cards = _cards(loaded._shape).numpy()
    shaped = [loaded._shaped(Image.fromarray(card)) for card in (*cards, *cards[..., [0, 0, 0]])]
    inputs = {n: np.stack([each[shape] for each in shaped]) for n, shape in _shapes(loaded).items()}
    running, references = session(graph), loaded._calibration.given.scores
    given = [row % len(loaded.classes) for row in range(len(shaped))]
    for labels in [None] if loaded._classifier else [None, given]:
        if not loaded._classifier:
            inputs["labels"] = np.array(labels or [NO_LABEL] * len(shaped), np.int64)
        expected, found = loaded._judge(shaped, labels), running.run(None, inputs)
        wrong = sum(
            (loaded.classes[label], accepted) != (verdict.label, verdict.accepted)
            or not abs(score - verdict.score)
            <= _ROUNDING * (references.std() + abs(verdict.score - np.median(references)))
            for verdict, label, score, _, accepted in zip(expected, *found, strict=True)
        )
        # Rounding may tip one card into another class.
        if wrong > 1:
            raise UserError(
                "The exported graph gives other verdicts than the guard, and is not kept. "
                "Let the model compute in torch alone, or serve the guard with torch."
            )


def _to_int8(
    loaded: Verifier, scorer: onnx.ModelProto, images: Collection, accept: float | None
) -> onnx.ModelProto:
    """`loaded` then judges through the new graph, with its new calibration."""
    small, before = quantised(scorer), loaded._calibration
    exact, rough = (GraphDetector(each, loaded._detector) for each in (scorer, small))
    loaded._detector = rough
    after, _, pixels, _ = recalibrated(loaded, images, accept)
    loaded._calibration = after
    after.tell(loaded.classes)

    def judged(detector: GraphDetector, calibration: Calibration) -> tuple[Any, ...]:
        sample, started = pixels[:_COMPARED].cpu().clone(), time.perf_counter()
        labels, scores = map(np.asarray, detector.unlabelled(sample))
        taken = 1000 * (time.perf_counter() - started) / len(sample)
        references = calibration.own or calibration.given
        return labels, scores, references.accepts(references.p_values(scores, labels)), taken

    old, new = judged(exact, before), judged(rough, after)
    logger.info(
        "In int8 it takes %.0f MB, from %.0f, and %.3g ms an image, from %.3g. Of %d calibration "
        "images, %d change their label and %d their verdict. The scores' rank correlation is %.3f.",
        *(small.ByteSize() / 1e6, scorer.ByteSize() / 1e6, new[3], old[3], len(new[0])),
        *((old[0] != new[0]).sum(), (old[2] != new[2]).sum()),
        stats.spearmanr(old[1], new[1]).statistic,
    )
    return small


@isolated()
def export(
    verifier: Location,
    out: Location,
    *,
    model: ModelSource | None = None,
    int8: bool = False,
    calibration: Location | None = None,
    size: int | None = None,
    class_map: Location | None = None,
    encoder: Location | None = None,
    accept: float | None = None,
) -> None:
    """Write the guard to the ONNX file `out`, with `model` inside it if that is given.

    `int8` quantises the networks that the detector reads, and calibrates it again on the good
    images in `calibration`.
    """
    if int8 != (calibration is not None):
        raise UserError(
            "--int8 changes the scores, so it needs good images to calibrate them again. "
            "Give both --int8 and --calibration FOLDER, or neither."
        )
    require_writable_file(Path(out), GRAPH, verifier, model)
    images = None if calibration is None else Collection(calibration)
    if (method := method_in(Path(verifier))) not in EXPORTABLE:
        raise UserError(
            f"{method} cannot be exported. Serve it with torch, or fit one of these: "
            f"{', '.join(EXPORTABLE)}."
        )
    loaded = Verifier(
        verifier,
        model,
        size=size,
        class_map=class_map,
        encoder=encoder,
        accept=None if int8 else accept,
        device="cpu",
    )
    _require_size(loaded)
    _require_known_order(loaded)
    if loaded._classifier:
        # The exporter loses track of TorchScript's tensors in any other layout.
        loaded._classifier.function.arrange(torch.contiguous_format)
    resize = {name: resizing_of(shape) for name, shape in _shapes(loaded).items()}
    metadata: dict[str, Any] = {"method": method, "classes": loaded.classes, "resize": resize}
    metadata["white"] = loaded._depth
    scorer = _scorer(loaded)
    _require_same(graph := _whole(loaded, scorer, metadata), loaded)
    if images:
        small = _to_int8(loaded, scorer, images, accept)
        _require_same(graph := _whole(loaded, small, metadata), loaded)
    with atomic(Path(out)) as unfinished:
        unfinished.write_bytes(graph)
