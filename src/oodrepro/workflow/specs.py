"""The settings of each job behind some cells."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from oodrepro.config import lee
from oodrepro.config.checkpoints import checkpoint_name
from oodrepro.config.settings import Settings
from oodrepro.config.specs import (
    AnyNetwork,
    AttackSpec,
    ImagesSpec,
    OwnModelSpec,
    ReleasedSpec,
    ScoringSpec,
)
from oodrepro.core.cells import (
    ADAPTIVE,
    ATTACKS,
    BENCHMARK_SIDE,
    Cell,
    architecture_of,
    is_adaptive,
    loss_of,
)
from oodrepro.core.provenance import OWN
from oodrepro.methods.library import ADDRESS
from oodrepro.methods.networks import OWN_LOSS, PLAIN, Options, loss_options, options, training_spec
from oodrepro.methods.records import method_of
from oodrepro.methods.revisions import REVISIONS
from oodrepro.methods.specs import method_spec
from oodrepro.workflow.selection import seeds_of


def narrowed(spec: ScoringSpec, cells: Sequence[Cell]) -> ScoringSpec:
    """The same job for some of its cells."""
    attacks = {name for cell in cells for name in cell.attacks()}
    methods = {cell.method: spec.methods[cell.method] for cell in cells}
    kept = {name: attack for name, attack in spec.attacks.items() if name in attacks}
    return spec.model_copy(update={"cells": tuple(cells), "methods": methods, "attacks": kept})


class Specs:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._own = cache(self._identified)

    def images(self, name: str, split: str, *, needs_captions: bool = False) -> ImagesSpec:
        settings = self.settings
        return ImagesSpec(
            name=name,
            split=split,
            data_dir=settings.data_dir,
            offline=settings.offline,
            needs_captions=needs_captions,
            source=own.path if (own := settings.own.negatives.get(name)) else None,
        )

    def _identified(self, in_dist: str, backbone: str, checkpoint: str) -> dict[str, Any]:
        """Only loading a user's model tells what it is now. That takes torch."""
        from oodrepro.workflow.classifiers import identify_own

        own = self.settings.own.classifiers[backbone]
        reading = own.model_dump(exclude={"trained_on"}, exclude_defaults=True)
        chosen = reading | {"model": checkpoint, "shape": [BENCHMARK_SIDE] * 2}
        return {"name": OWN, "options": chosen, **identify_own(in_dist, chosen)}

    def classifier(self, name: str, in_dist: str, backbone: str, seed: int) -> AnyNetwork:
        """A user's or a released one if the settings name one, and else one to train."""
        settings = self.settings
        common: dict[str, Any] = {"in_dist": in_dist, "backbone": backbone, "seed": seed}
        common |= settings.splits_of(in_dist).model_dump(include={"held_out", "train"})
        if own := settings.own.classifiers.get(backbone):
            checkpoint = own.checkpoints[seed % len(own.checkpoints)]
            return OwnModelSpec(**common, **self._own(in_dist, backbone, checkpoint))
        if loss := settings.own.losses.get(loss_of(backbone)):
            spec = training_spec(OWN_LOSS, in_dist, architecture_of(backbone), seed, settings)
            return spec.model_copy(update={"options": loss_options(loss)})
        if name == PLAIN and settings.is_released(in_dist, backbone):
            file = checkpoint_name(in_dist, backbone)
            return ReleasedSpec(**common, name=PLAIN, options={"checkpoint": file})
        return training_spec(name, in_dist, backbone, seed, settings)

    def _attack_settings(self, name: str, in_dist: str, backbone: str) -> Options:
        """An attack whose section the user has changed is torchattacks', under either protocol."""
        section = getattr(self.settings.attacks, name)
        if self.settings.follows_lee(in_dist, backbone) and section == type(section)():
            return lee.attack_settings(name, in_dist, architecture_of(backbone))
        return options(section)

    def _of_group(self, cells: list[Cell], group: str, seed: int) -> ScoringSpec:
        settings, (in_dist, backbone, *_) = self.settings, cells[0]
        classifier = self.classifier(method_of(cells[0]).classifier, in_dist, backbone, seed)
        splits = settings.splits_of(in_dist).model_copy(update={"held_out": classifier.held_out})
        attacks = {
            name: AttackSpec(
                name=name,
                classifier=classifier,
                settings=self._attack_settings(name, in_dist, backbone),
                splits=splits,
                images=settings.attacked_of(in_dist, name),
                revision=REVISIONS.get(name, 0),
            )
            for name in ATTACKS
            if any(name in cell.attacks() for cell in cells)
        }
        methods = dict.fromkeys(cell.method for cell in cells)
        single, restarted = settings.attacks.adaptive_pgd, settings.pretrained().attack
        return ScoringSpec(
            group=group,
            classifier=classifier,
            splits=splits,
            cells=tuple(cells),
            methods={n: method_spec(n, in_dist, seed, settings, backbone) for n in methods},
            attacks=attacks,
            adaptive={
                cell.negative: options(single if cell.negative == ADAPTIVE else restarted)
                for cell in cells
                if is_adaptive(cell.negative)
            },
        )

    def scoring(self, cells: Iterable[Cell]) -> list[ScoringSpec]:
        """One job for each classifier, seed, and group of methods that share their work."""
        groups = defaultdict(list)
        for cell in cells:
            own = self.settings.own.detectors.get(cell.method)
            group = "features" if own and own.code.startswith(ADDRESS) else method_of(cell).group
            for seed in seeds_of(cell, self.settings):
                groups[cell[:2], group or cell.method, seed].append(cell)
        return [self._of_group(members, *key[1:]) for key, members in groups.items()]
