import torch
from torch import nn


def load():
    layers = nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    network = nn.Sequential(*layers, nn.Linear(8, 10)).requires_grad_(False)
    for parameter in network.parameters():
        steps = torch.arange(parameter.numel()).square() % 17 - 8
        parameter.copy_(steps.view(parameter.shape) / 16)
    return network.eval()
