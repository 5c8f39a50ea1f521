"""Random shifts, flips and Cutout, for a whole batch on its own device."""

import torch
from torch import Tensor
from torch.nn import functional

from oodrepro.config.base import Recipe


def augment(images: Tensor, recipe: Recipe) -> Tensor:
    if recipe.shift or recipe.flip:
        images = _shift_and_flip(images, recipe.shift, recipe.flip)
    return _cutout(images, recipe.cutout, recipe.cutout_share) if recipe.cutout else images


def _shift_and_flip(images: Tensor, shift: int, flip: bool) -> Tensor:
    count, _, height, width = images.shape
    device = images.device
    top, left = torch.randint(2 * shift + 1, (2, count, 1), device=device)
    rows = top + torch.arange(height, device=device)
    columns = left + torch.arange(width, device=device)
    if flip:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    padded = functional.pad(images, (shift,) * 4).permute(0, 2, 3, 1)
    each = torch.arange(count, device=device)[:, None, None]
    return padded[each, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)


def _cutout(images: Tensor, side: int, share: float) -> Tensor:
    """Blank a square whose centre is anywhere in the image (DeVries and Taylor, 2017)."""
    count, _, height, width = images.shape

    def band(length: int) -> Tensor:
        start = torch.randint(length, (count, 1), device=images.device) - side // 2
        position = torch.arange(length, device=images.device)
        return (position >= start) & (position < start + side)

    inside = band(height)[:, None, :, None] & band(width)[:, None, None, :]
    if share < 1:
        inside &= torch.rand(count, 1, 1, 1, device=images.device) < share
    # The mean colour is what zero stands for once the model has normalised its input.
    return torch.where(inside, images.mean(dim=(0, 2, 3), keepdim=True), images)
