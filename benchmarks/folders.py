"""Folders of photographs of any number, for the benchmark of streaming."""

import os
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

CLASSES = 10


def _cut(photograph: Image.Image, side: int, random: np.random.Generator) -> Image.Image:
    width = int(random.integers(64, min(photograph.size)))
    left, top = (int(random.integers(length - width)) for length in photograph.size)
    cut = photograph.resize((side, side), box=(left, top, left + width, top + width))
    # Two cuts of nearly one place would count as copies.
    gains = random.uniform(0.5, 1, (3, 1))
    return cut.point((gains * np.arange(256)).astype(int).ravel().tolist())


def write_folders(root: Path, images: int, side: int) -> None:
    """Half go to `train`, a quarter each to `id` and `ood`, and every one to `all` as well."""
    pagoda, flower = map(Image.fromarray, load_sample_images().images)
    random = np.random.default_rng(0)
    for name, photograph, count in (
        ("train", pagoda, images // 2),
        ("id", pagoda, images // 4),
        ("ood", flower, images - images // 2 - images // 4),
    ):
        paths = [root / name / str(row % CLASSES) / f"{name}{row}.jpg" for row in range(count)]
        for path in paths:
            twin = root / "all" / path.relative_to(root / name)
            for each in (path, twin):
                each.parent.mkdir(parents=True, exist_ok=True)
            _cut(photograph, side, random).save(path, quality=90)
            os.link(path, twin)
