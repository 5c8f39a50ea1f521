"""Where a user waits, with timm's ResNet-18 on photographs of 224 x 224."""

import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median

import numpy as np
import timm
import torch
from PIL import Image

import oodrepro
from benchmarks import folder_jobs, streaming
from benchmarks.folders import CLASSES, write_folders
from benchmarks.race import Race, timed
from benchmarks.workload import Workload

_IMAGES, _SIDE, _CHECKS = 200, 224, 50
_AUROC_GAP = 0.5


def check_one(workload: Workload) -> Race:
    """A verdict of `vim` on one decoded image, against the exported model alone."""
    network = timm.create_model(streaming.MODEL.replace("hf://", "hf-hub:"), pretrained=True)
    sample, shapes = torch.rand(2, 3, _SIDE, _SIDE), [{0: torch.export.Dim.DYNAMIC}]
    with tempfile.TemporaryDirectory() as folder:
        write_folders(root := Path(folder), _IMAGES, _SIDE)
        program = torch.export.export(network.eval(), (sample,), dynamic_shapes=shapes)
        torch.export.save(program, model := root / "model.pt2")
        folder_jobs.fit(root, Namespace(model=model, fitted="vim", device="cpu"))
        guard = oodrepro.Verifier(root / "fitted", model, device="cpu")
        bare, image = torch.export.load(model).module(), Image.open(min(root.glob("id/*/*")))
        pixels = np.array(image)

    @torch.no_grad()
    def label() -> str:
        batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].contiguous() / 255
        return str(int(bare(batch)[0, :CLASSES].argmax()))

    turns = [(timed(lambda: guard.check(pixels)[0].label), timed(label)) for _ in range(_CHECKS)]
    ours, theirs = (median(seconds for seconds, _ in side) for side in zip(*turns, strict=True))
    return Race(ours, theirs, all(a[1] == b[1] for a, b in turns), "the same label")


def evaluate(workload: Workload) -> Race:
    """Seven detectors, from JPEG files to AUROCs, against pytorch-ood."""
    options = Namespace(
        model=streaming.MODEL,
        images=[_IMAGES],
        side=_SIDE,
        jobs=["evaluate", "pytorch_ood"],
        methods=streaming.METHODS,
        device=workload.device.type,
        threads=torch.get_num_threads(),
    )
    ours, theirs = streaming.measure(options)
    gap = theirs.auroc_gap or 0
    return Race(ours.seconds, theirs.seconds, gap <= _AUROC_GAP, f"AUROCs {gap:.2f} apart")
