"""Graphs under ONNX Runtime."""

import time
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnxruntime.quantization import quantize_dynamic

from oodrepro.core.addresses import failure
from oodrepro.core.errors import writing
from oodrepro.guard.portable.tracing import quietly
from oodrepro.guard.predictions import NO_LABEL
from oodrepro.measurements import Labels, Scores

_FATAL_ONLY = 4
_ORIGIN = "pkg.torch.onnx.name_scopes"


def session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), _FATAL_ONLY
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise failure("ONNX Runtime cannot run this model. Serve it with torch", error) from error


def quantised(scorer: onnx.ModelProto) -> onnx.ModelProto:
    """The networks' weights in int8. The detector's own arithmetic stays as it is."""
    own = [
        node.name
        for node in scorer.graph.node
        # Networks use linear layers, and detectors plain products.
        if any(note.key == _ORIGIN and "'matmul" in note.value for note in node.metadata_props)
    ]
    # The quantiser transposes weights in place, and older ones then trip over the noted shapes.
    scorer = deepcopy(scorer)
    del scorer.graph.value_info[:]
    with TemporaryDirectory() as folder, quietly(), writing(folder):
        out = Path(folder, "int8.onnx")
        # Seven bits, so that processors with and without VNNI give the same sums.
        options = {"per_channel": True, "reduce_range": True}
        quantize_dynamic(scorer, out, ["MatMul"], nodes_to_exclude=own, **options)
        return onnx.load(out)


class Outputs(NamedTuple):
    label: Labels
    score: Scores
    p_value: Scores
    accepted: NDArray[np.bool_]
    # For one image.
    milliseconds: float


def outputs_of(
    graph: bytes, images: Mapping[str, NDArray[np.uint8]], labels: Sequence[int] | None = None
) -> Outputs:
    """Without `labels`, the file chooses them."""
    running, count = session(graph), len(images["images"])
    given = {"labels": np.array(labels or [NO_LABEL] * count, np.int64), **images}
    started = time.perf_counter()
    found = running.run(None, {each.name: given[each.name] for each in running.get_inputs()})
    return Outputs._make([*found, 1000 * (time.perf_counter() - started) / count])
