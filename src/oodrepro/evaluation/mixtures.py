"""Cells of one results folder that no single run could have made together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from oodrepro.config import lee
from oodrepro.core.cells import Cell
from oodrepro.core.errors import UserError
from oodrepro.core.provenance import NetworkRecord
from oodrepro.evaluation.deviations import DEFAULTS, MIXED, Deviation
from oodrepro.evaluation.differences import differences
from oodrepro.measurements import Description
from oodrepro.methods.networks import NETWORKS, recipe_changes

_GENERAL = {"protocol": "general"}
# The planner has compared a user's code already, by more than its key.
_UNEDITED = {"source": None}


def _training(network: NetworkRecord) -> dict[str, Any]:
    return {**network.recipe, **network.settings, "training images": network.data.fingerprint}


def _shared_recipe(classifier: NetworkRecord) -> dict[str, Any]:
    """What holds for every loss and every seed, less what a method decides for itself."""
    own = recipe_changes(classifier.name, classifier.data.name, classifier.backbone, DEFAULTS)
    return {key: value for key, value in classifier.recipe.items() if key not in own}


def _shared_parts(description: Description) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each thing that a cell shares with others, and how this cell's was made."""
    made, (in_dist, backbone, _, method, _) = description.provenance, description.cell
    classifier = made.classifier
    # Methods are compared on one classifier, so even a second training of it counts.
    yield (
        f"the classifier {in_dist} {backbone} {classifier.name} of seed {description.seed}",
        _training(classifier) | {"weights": classifier.fingerprint},
    )
    yield f"the recipe of {in_dist} {backbone}", _shared_recipe(classifier)
    yield f"the splits of {in_dist}", made.splits
    # Lee et al.'s protocol covers only some backbones, and differs between those.
    subject = f"{in_dist} {backbone}" if lee.covers(in_dist, backbone) else in_dist
    yield f"the method {method} on {subject}", _GENERAL | made.settings | _UNEDITED
    if made.verifier:
        yield f"the verifier {made.verifier.name} of {in_dist}", _training(made.verifier)
        if (network := NETWORKS.get(made.verifier.name)) and network.recipe_title:
            yield f"the recipe of {network.recipe_title} on {in_dist}", made.verifier.recipe
    for data in made.data:
        yield f"the test set {data.name}", {"size": data.count, "fingerprint": data.fingerprint}
    for attack in filter(None, (made.attack, made.tuning_attack)):
        yield f"the attack {attack.name} on {subject}", _GENERAL | attack.settings


def mixtures(descriptions: Iterable[Description]) -> dict[Cell, list[Deviation]]:
    """What each cell shares with another that was made differently."""
    users: dict[str, set[Cell]] = defaultdict(set)
    versions: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for description in descriptions:
        for part, version in _shared_parts(description):
            users[part].add(description.cell)
            if version not in versions[part]:
                versions[part].append(version)
    found = defaultdict(list)
    for part, (first, *others) in versions.items():
        if changed := next(filter(None, (differences(first, other) for other in others)), None):
            key, (ours, theirs) = next(iter(changed.items()))
            detail = f"{part} has {key} {ours} in some cells and {theirs} in others"
            for cell in users[part]:
                found[cell].append(Deviation(MIXED, detail))
    return dict(found)


def _settings(description: Description) -> dict[str, Any]:
    made = description.provenance
    parts = {"splits": True, "attack": {"settings"}, "tuning_attack": {"settings"}}
    found = made.model_dump(include=parts)  # type: ignore[arg-type]
    for role, network in zip(("classifier", "verifier"), made.networks, strict=False):
        found[role] = network.settings | {"data": {"count": network.data.count}}
    counts = {data.name: {"count": data.count} for data in made.data}
    return found | {"settings": made.settings | {"source": None}, "data": counts}


def require_same_settings(seeds: Sequence[Description]) -> None:
    first, *others = seeds
    for other in others:
        if changed := differences(_settings(first), _settings(other)):
            key, (ours, theirs) = next(iter(changed.items()))
            raise UserError(
                f"Seeds {first.seed} and {other.seed} of {' '.join(filter(None, first.cell))} "
                f"cannot be averaged: {key} is {ours} in one and {theirs} in the other. "
                "Run both under the same settings, or delete one's measurements."
            )
