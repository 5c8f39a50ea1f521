"""Our training loop against the usual one: float32, a DataLoader and per-image transforms."""

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks.race import Race, fastest_kernels, timed
from benchmarks.workload import Workload, as_usual
from oodrepro.config.base import Recipe
from oodrepro.training.loop import MOMENTUM, learning_rate, train
from oodrepro.training.objective import Examples, Objective

# Runs this short differ by about as much from one seed to the next.
_ACCURACY_TOLERANCE = 5
_WORKERS_BESIDE_A_GPU = 4
_WARM_UP_STEPS = 3


class Transformed(Dataset[tuple[Tensor, int]]):
    def __init__(self, examples: Examples, recipe: Recipe) -> None:
        self.pixels = examples.images.permute(0, 2, 3, 1).numpy()
        self.labels: list[int] = examples.targets.tolist()
        flips = [transforms.RandomHorizontalFlip()] if recipe.flip else []
        self.transform = transforms.Compose(
            [transforms.RandomCrop(32, recipe.shift), *flips, transforms.ToTensor()]
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.pixels[index])), self.labels[index]


def train_as_usual(network: Objective, examples: Examples) -> None:
    recipe, device = network.spec.recipe, network.device
    on_gpu = device.type == "cuda"
    loader = DataLoader(
        Transformed(examples, recipe),
        recipe.batch_size,
        shuffle=True,
        drop_last=True,
        # On a CPU, workers would take cores from the network.
        num_workers=_WORKERS_BESIDE_A_GPU if on_gpu else 0,
        pin_memory=on_gpu,
        persistent_workers=on_gpu,
    )
    optimiser = torch.optim.SGD(
        network.parameters(), 1, MOMENTUM, weight_decay=recipe.weight_decay, nesterov=True
    )
    steps = recipe.epochs * len(loader)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: learning_rate(recipe, (step + 0.5) / steps)
    )
    network.before_training(examples)
    network.train()
    for _ in range(recipe.epochs):
        for images, labels in loader:
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(network(images.to(device)), labels.to(device))
            loss.backward()
            if recipe.clip_norm:
                nn.utils.clip_grad_norm_(network.parameters(), recipe.clip_norm)
            optimiser.step()
            schedule.step()
    network.eval()


def race(workload: Workload, backbone: str) -> Race:
    def ours(examples: Examples) -> Objective:
        network = workload.untrained("cross_entropy", backbone)
        train(network, examples, compiled=workload.compiled)
        return network

    def usual(examples: Examples) -> Objective:
        network = as_usual(workload.untrained("cross_entropy", backbone))
        with fastest_kernels(training=True):
            train_as_usual(network, examples)
        return network

    warm_up = _WARM_UP_STEPS * workload.spec("cross_entropy", backbone).recipe.batch_size
    for side in (ours, usual):
        side(Examples(*(tensor[:warm_up] for tensor in workload.train)))
    our_time, our_network = timed(lambda: ours(workload.train))
    their_time, their_network = timed(lambda: usual(workload.train))
    workload.keep(our_network)
    first, second = (n.assess(workload.test)["accuracy"] for n in (our_network, their_network))
    agree = abs(first - second) <= _ACCURACY_TOLERANCE
    return Race(our_time, their_time, agree, f"accuracy {first:.1f}% against {second:.1f}%")
