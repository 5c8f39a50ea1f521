import torch
from torch.nn.functional import pad

from oodrepro.config.base import Recipe
from oodrepro.training.augment import augment


def test_shifts_and_flips_give_every_padded_crop_and_nothing_else():
    image = torch.rand(3, 6, 6)
    padded = pad(image, (1, 1, 1, 1))
    crops = [padded[:, top : top + 6, left : left + 6] for top in range(3) for left in range(3)]
    allowed = torch.stack(crops + [crop.flip(2) for crop in crops])
    drawn = augment(image.expand(400, -1, -1, -1), Recipe(epochs=1, shift=1, flip=True))
    assert torch.equal(drawn.unique(dim=0), allowed.unique(dim=0))


def test_cutout_spares_the_other_images_of_its_share():
    images = torch.rand(2000, 3, 8, 8)
    changed = augment(images, Recipe(epochs=1, cutout=4, cutout_share=0.5)) != images
    assert 900 < changed.flatten(1).any(1).sum() < 1100


def test_cutout_blanks_one_square_that_may_cross_the_edge():
    images = torch.rand(200, 3, 32, 32)
    changed = (augment(images, Recipe(epochs=1, cutout=16)) != images).any(1)
    rows, columns = changed.any(2).sum(1), changed.any(1).sum(1)
    assert torch.equal(changed.sum((1, 2)), rows * columns)
    assert (rows.min(), rows.max()) == (8, 16)
