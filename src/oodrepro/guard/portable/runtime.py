"""Graphs under ONNX Runtime."""

from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor

from oodrepro.core.addresses import failure
from oodrepro.core.progress import progress
from oodrepro.detectors.base import Detector, Explanation, as_scores
from oodrepro.detectors.probe import PerImages
from oodrepro.guard.portable.tracing import quietly
from oodrepro.guard.predictions import NO_LABEL
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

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
    with TemporaryDirectory() as folder, quietly():
        out = Path(folder, "int8.onnx")
        # Seven bits, so that processors with and without VNNI give the same sums.
        options = {"per_channel": True, "reduce_range": True}
        quantize_dynamic(scorer, out, ["MatMul"], nodes_to_exclude=own, **options)
        return onnx.load(out)


class GraphDetector(Detector):
    """A `Scorer`'s graph in its detector's place, so that it can be calibrated like any other."""

    def __init__(self, scorer: onnx.ModelProto, original: Detector) -> None:
        self._session, self._original = session(scorer.SerializeToString()), original
        self._holds_model, self._memory = len(scorer.graph.input) == 1, PerImages()

    def _run(self, images: Tensor, row: int, label: int) -> tuple[int, float]:
        inputs = {"images": images[row : row + 1].cpu()[0].permute(1, 2, 0).numpy()}
        inputs |= {} if self._holds_model else {"labels": np.array(label, np.int64)}
        found, score = self._session.run(["label", "score"], inputs)
        return int(found), float(score)

    def unlabelled(self, images: Tensor) -> tuple[Tensor, Scores]:
        def compute() -> list[tuple[int, float]]:
            rows = progress(range(len(images)), "Running the graph", len(images))
            return [self._run(images, row, NO_LABEL) for row in rows]

        labels, scores = zip(*self._memory.get(images, "", compute), strict=True)
        return torch.tensor(labels), np.array(scores)

    def predict(self, images: Tensor) -> Tensor:
        return self.unlabelled(images)[0] if self._holds_model else self._original.predict(images)

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        if self._holds_model:
            return self._original.likeliest_labels(images, classes)
        return self.unlabelled(images)[0]

    def fit_of_labels(self, pairs: Examples) -> Scores:
        return as_scores(self.unlabelled(pairs.images)[0] == pairs.targets)

    def score(self, images: Tensor) -> Scores:
        return self.explain(Examples(images, self.predict(images))).scores

    def explain(self, pairs: Examples) -> Explanation:
        labels, scores = self.unlabelled(pairs.images)
        for row in () if self._holds_model else np.flatnonzero(labels != pairs.targets).tolist():
            labels[row], scores[row] = self._run(pairs.images, row, int(pairs.targets[row]))
        return Explanation(scores, [""] * len(scores), (labels == pairs.targets).numpy())
