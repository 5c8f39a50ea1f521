"""The recipe of each backbone."""

from oodrepro.config.base import Recipe, Section, adam

_DIRICHLET_PAPER = Recipe(
    epochs=200,
    milestones=(0.3, 0.6, 0.9),
    divisor=5,
    weight_decay=5e-4,
    clip_norm=1,
    shift=4,
    flip=True,
)


class Classifiers(Section):
    densenet100: Recipe = Recipe(
        epochs=300, batch_size=64, milestones=(0.5, 0.75), weight_decay=1e-4, shift=4, flip=True
    )
    resnet34: Recipe = Recipe(
        epochs=200, milestones=(0.5, 0.75), weight_decay=5e-4, shift=4, flip=True
    )
    resnet18: Recipe = _DIRICHLET_PAPER
    vgg13: Recipe = _DIRICHLET_PAPER
    wrn28_10: Recipe = _DIRICHLET_PAPER
    wrn16_8: Recipe = _DIRICHLET_PAPER
    show_attend_tell: Recipe = adam(100, batch_size=64, clip_norm=5, shift=4, flip=True)
