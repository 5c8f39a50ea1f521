"""Write stand-ins for your own files here: trained weights, and a folder of OOD images."""

from pathlib import Path

import torch
from PIL import Image
from sklearn.datasets import load_digits, load_sample_image
from torch import nn


def export_classifier(path: Path) -> None:
    """A small network for the demo's digits. It takes floats in [0, 1] and returns logits."""
    digits = load_digits()
    small = torch.tensor(digits.images[:1000] / 16, dtype=torch.float32)[:, None]
    images = nn.functional.interpolate(small, 32, mode="bilinear").expand(-1, 3, -1, -1)
    labels = torch.tensor(digits.target[:1000])
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 4, stride=4), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(16 * 8 * 8, 32), nn.ReLU(), nn.Linear(32, 10)),
    )
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for batch in torch.randint(1000, (200, 32)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimiser.step()
    any_batch = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(model.eval(), (images[:2].clone(),), dynamic_shapes=any_batch)
    torch.export.save(program, path)


def save_photographs(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    photograph = Image.fromarray(load_sample_image("china.jpg"))
    for left in range(0, 500, 10):
        photograph.crop((left, 150, left + 100, 250)).save(folder / f"{left}.png")


if __name__ == "__main__":
    export_classifier(Path("classifier.pt2"))
    save_photographs(Path("photographs"))
