"""Lee et al.'s weights, put into our backbones."""

from pathlib import Path

import torch

from oodrepro.config.checkpoints import COLOURS, checkpoint_urls
from oodrepro.core.errors import UserError
from oodrepro.networks.backbone import Backbone
from oodrepro.networks.backbones import build_backbone
from oodrepro.networks.model import BuiltInModel
from oodrepro.networks.pickles import pickled_tensors


class WrongCheckpointError(UserError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path} is not the classifier that Lee et al. released under that name: {cause}. "
            f"Replace it with {' or '.join(checkpoint_urls(path.name))}."
        )


class ReleasedModel(BuiltInModel):
    def __init__(self, backbone: str, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.backbone = build_backbone(backbone, classes)


@torch.no_grad()
def load_released(backbone: Backbone, name: str, path: Path) -> None:
    """Their layers have other names than ours, but come in the same order."""
    try:
        tensors = pickled_tensors(path)
    # A damaged pickle can fail in any way at all.
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise WrongCheckpointError(path, f"it cannot be read ({reason})") from error
    # Only newer files count the batches that each normalisation has seen.
    theirs = [tensor for tensor in tensors if tensor.is_floating_point()]
    ours = [
        tensor
        for part in (backbone.stages, backbone.head)
        for tensor in part.state_dict().values()
        if tensor.is_floating_point()
    ]
    if [tensor.shape for tensor in theirs] != [tensor.shape for tensor in ours]:
        raise WrongCheckpointError(path, "its layers are those of another network")
    for target, source in zip(ours, theirs, strict=True):
        target.copy_(source)
    mean, deviation = torch.tensor(COLOURS[name]).view(2, 3, 1, 1)
    backbone.normalise.mean.copy_(mean)
    backbone.normalise.deviation.copy_(deviation)
