"""Write a guard as one ONNX file, and check it against the guard."""

import logging
from dataclasses import replace
from pathlib import Path

import onnx
import torch

from oodrepro.adapters.own import ModelSource
from oodrepro.compute.isolation import isolated
from oodrepro.core.errors import UserError
from oodrepro.core.storage import atomic
from oodrepro.data.collection import Collection, Location
from oodrepro.data.pixels import Shape
from oodrepro.detectors.base import TensorDetector, readers_of
from oodrepro.formats.detectors import fields_in
from oodrepro.guard.good_images import Good, distinct, require_left
from oodrepro.guard.outputs import GRAPH, require_writable_file
from oodrepro.guard.own_model import is_order_open
from oodrepro.guard.portable.comparing import input_shapes, moved, require_no_worse, require_same
from oodrepro.guard.portable.joining import joined
from oodrepro.guard.portable.parts import Judge, Labeller, Scorer
from oodrepro.guard.portable.resizing import resizing_of
from oodrepro.guard.portable.runtime import outputs_of, quantised
from oodrepro.guard.portable.tracing import traced
from oodrepro.guard.record import Guard
from oodrepro.guard.verifier_file import read_guard
from oodrepro.methods.records import EXPORTABLE
from oodrepro.networks.model import test_cards

logger = logging.getLogger(__name__)

# Protocol buffers hold 2 GiB.
_MOST_BYTES = 2 * 10**9
# Of the good images on which int8 is compared with the guard.
_FEWEST_COMPARED, _MOST_COMPARED = 20, 300


def _card(shape: Shape) -> torch.Tensor:
    """A test card, as the file takes an image."""
    return (255 * test_cards(shape)[0]).byte().permute(1, 2, 0).contiguous()


def _require_size(guard: Guard) -> None:
    weights = guard.model.function.state() if guard.model else {}
    encoder = getattr(guard.detector, "network", torch.nn.Module()).state_dict()
    tensors = (t for part in (weights, encoder, guard.detector.state()) for t in part.values())
    if (size := sum(getattr(each, "nbytes", 0) for each in tensors)) > _MOST_BYTES:
        raise UserError(
            f"The guard and its networks take {size / 1e9:.1f} GB, and an ONNX file holds 2. "
            "Choose a smaller model or encoder, or serve it with torch."
        )


def _require_known_order(guard: Guard) -> None:
    """`verify` finds out from the images, which a graph cannot."""
    if guard.model and not guard.is_tied and is_order_open(guard.model, guard.classes):
        raise UserError(
            "The model's outputs may follow the numbered classes as 1, 2, 10 or as 1, 10, 2. "
            "Give --class-map."
        )


def _networks(guard: Guard) -> list[onnx.ModelProto]:
    """The model, if it only chooses the label, and then what scores the image."""
    model, labelling = guard.model if guard.reads_model else None, []
    if guard.model and not model:
        name, shape = list(input_shapes(guard).items())[-1]
        labelling.append(traced(Labeller(guard.model), {name: _card(shape)}, ["labels"]))
    if not isinstance(guard.detector, TensorDetector):
        raise UserError(f"{guard.header.method} has no formula to export. Serve it with torch.")
    scorer = Scorer(guard.detector, len(guard.classes), model, readers_of([guard.header.spec]))
    inputs = {"images": _card(guard.shape)} | ({} if model else {"labels": torch.tensor(0)})
    return [*labelling, traced(scorer, inputs, ["label", "score", "is_own"])]


def _file(guard: Guard, networks: list[onnx.ModelProto], *, int8: bool = False) -> bytes:
    calibration = guard.calibration
    scored = {"label": torch.tensor(0), "score": torch.zeros(()).double()}
    inputs = scored | {"is_own": torch.tensor(True)}
    judge = traced(Judge(calibration), inputs, ["p_value", "accepted"])
    # JSON has no infinity.
    references = {
        name: tensor.nan_to_num().tolist() for name, tensor in calibration.tensors().items()
    }
    metadata = {
        "method": guard.header.method,
        "classes": guard.header.classes,
        "resize": {name: resizing_of(shape) for name, shape in input_shapes(guard).items()},
        "white": guard.depth,
        "accept": guard.calibration.given.keep,
        "by_class": guard.calibration.given.by_class,
        "reads_model": guard.reads_model,
        "has_model": guard.model is not None,
        "calibration": references,
        "int8": int8,
    }
    return joined([*networks, judge], metadata)


def _good(guard: Guard, images: Collection) -> Good:
    images.depth = guard.depth
    good = distinct(
        images,
        images.names(),
        None,
        guard.shape,
        training=guard.sketches,
        model_shape=guard.model_shape,
    )
    images.require_depth(guard.depth)
    require_left(images, good, _FEWEST_COMPARED)
    return good


def _in_int8(guard: Guard, networks: list[onnx.ModelProto], graph: bytes, good: Good) -> bytes:
    """The guard's own calibration images stay, since a few new ones would only make it coarser."""
    sources = zip(input_shapes(guard), (good.images, good.for_model), strict=False)
    inputs = {name: source.batch(slice(_MOST_COMPARED)) for name, source in sources}
    small = [*networks[:-1], quantised(networks[-1])]
    exact, rough = outputs_of(graph, inputs), outputs_of(_file(guard, small), inputs)
    calibration = moved(guard.calibration, exact.score, rough.score)
    made = _file(replace(guard, calibration=calibration), small, int8=True)
    require_no_worse(exact, outputs_of(made, inputs), [graph, made], guard)
    lowest = ", ".join(good.names[row] for row in exact.score.argsort()[:3])
    logger.info("The threshold moves with the images that score lowest: %s.", lowest)
    return made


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
    """Export a guard as an ONNX file that runs without torch.

    Args:
        verifier: The guard's file.
        out: The ONNX file to write.
        model: A classifier to include in the file, which then needs only images as its input.
        int8: Quantise the networks to 8 bits for speed.
        calibration: For `int8`, at least 20 new in-distribution images. They show how far the
            scores move. The file is refused if it is clearly worse than the guard.
        size, class_map, encoder, accept: See `help(oodrepro)`.

    Example:
        >>> oodrepro.export("guard", "guard.onnx")
    """
    if int8 != (calibration is not None):
        raise UserError(
            "--int8 changes the scores, so it needs good images to measure how far. "
            "Give both --int8 and --calibration FOLDER, or neither."
        )
    require_writable_file(Path(out), GRAPH, verifier, model)
    images = None if calibration is None else Collection(calibration)
    if (method := fields_in(Path(verifier)).get("method")) not in EXPORTABLE:
        raise UserError(
            f"{method} cannot be exported. Serve it with torch, or fit one of these: "
            f"{', '.join(EXPORTABLE)}."
        )
    guard = read_guard(
        verifier,
        model,
        size=size,
        class_map=class_map,
        encoder=encoder,
        accept=accept,
        device="cpu",
    )
    _require_size(guard)
    _require_known_order(guard)
    if guard.model:
        # The exporter loses track of TorchScript's tensors in any other layout.
        guard.model.function.arrange(torch.contiguous_format)
    good, networks = images and _good(guard, images), _networks(guard)
    require_same(graph := _file(guard, networks), guard)
    if good:
        graph = _in_int8(guard, networks, graph, good)
    with atomic(Path(out)) as unfinished:
        unfinished.write_bytes(graph)
