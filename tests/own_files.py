"""Images and a model, as a user would bring them."""

from functools import cache
from io import BytesIO

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import nn

import oodrepro
import toys
from oodrepro.compute.runtime import as_input, as_tensor

# In sorted order.
NAMES = ["=one", "Três", "two", "zero"]


def digits(split, per_class):
    """16x16 images of the digits 0 to 3, and their indices in `NAMES`."""
    images, labels = toys.digits(split)
    rows = np.concatenate([np.flatnonzero(labels == digit)[:per_class] for digit in range(4)])
    return images[rows, :, ::2, ::2].permute(0, 2, 3, 1).numpy().copy(), labels[rows].numpy()


def photographs(count):
    return (toys.patches()[:count, :, :16, :16] * 255).byte().permute(0, 2, 3, 1).numpy()


def as_jpeg(image):
    image.save(file := BytesIO(), "JPEG", quality=75)
    return file.getvalue()


def save_folders(folder, images, labels=None):
    for index, image in enumerate(images):
        path = folder / ("" if labels is None else NAMES[labels[index]]) / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return folder


def untrained_model(outputs=4):
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 12, 3, stride=2, padding=1), nn.BatchNorm2d(12), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(12 * 16, 20), nn.ReLU(), nn.Linear(20, outputs)),
    )


@cache
def trained_model():
    torch.manual_seed(0)
    images, labels = digits("train", 80)
    images, labels = as_input(as_tensor(images)), torch.from_numpy(labels)
    model = untrained_model()
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for batch in torch.randint(len(images), (60, 32)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimiser.step()
    return model.eval()


def export(model, path, batch=None):
    shapes = None if batch else ({0: torch.export.Dim.DYNAMIC},)
    sample = (torch.rand(batch or 2, 3, 16, 16),)
    torch.export.save(torch.export.export(model, sample, dynamic_shapes=shapes), path)
    return path


def verified(verifier, images, **options):
    out = images.with_name("verdicts.csv")
    oodrepro.verify(verifier, images, out, **options)
    return pd.read_csv(out, dtype={"image": str, "label": str}, keep_default_na=False)
