"""How one seed of one cell was measured, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from oodrepro.core.provenance import AttackRecord, Environment, NetworkRecord
from oodrepro.evaluation.differences import flattened, shown
from oodrepro.evaluation.results import Trial
from oodrepro.papers.names import set_title

Fact = tuple[str, str]


def _listed(settings: Mapping[str, Any]) -> str:
    # A histogram is for a figure to show.
    short = {k: v for k, v in flattened(settings).items() if not k.endswith("_concentration")}
    return ", ".join(f"{key} {shown(value)}" for key, value in short.items())


def _machine(environment: Environment) -> str:
    return f"{environment.device}, {environment.precision}, threads {environment.threads}"


def _network(network: NetworkRecord) -> str:
    if network.is_own:
        model, held_out = network.options["model"], _listed(network.held_out)
        return f"{model}, weights {network.fingerprint}. Trained elsewhere. Held out: {held_out}."
    if network.is_released:
        return (
            f"{network.backbone}, weights {network.fingerprint}. Released by its authors: "
            f"{_listed(network.options)}. Its accuracy on the whole test set is under Checks."
        )
    return (
        f"{' '.join(filter(None, (network.backbone, network.name)))}, weights "
        f"{network.fingerprint}. Trained on {network.trained_on:,} images of "
        f"{set_title(network.data.name)} in {network.seconds:,.0f} s, on "
        f"{_machine(network.environment)}. Settings: {_listed(network.recipe | network.options)}. "
        f"Held out: {_listed(network.held_out)}."
    )


def _attack(attack: AttackRecord) -> str:
    return (
        f"{attack.name}: {_listed(attack.settings | attack.results)}; images {attack.fingerprint}"
    )


def facts(trial: Trial) -> Iterator[Fact]:
    description, made = trial.description, trial.provenance
    if trial.scores:
        yield "Tested on", "{:,} positives, {:,} negatives".format(*map(len, trial.scores))
    yield "Settings", _listed(made.settings) or "none"
    if found := _listed(description.details):
        yield "Chosen or found", found
    for data in made.data:
        title = f"{set_title(data.name)}, {data.split}"
        yield "Data", f"{title}: {data.count:,} images, fingerprint {data.fingerprint}"
    yield "Splits", _listed(made.splits)
    for label, network in (("Classifier", made.classifier), ("Verifier", made.verifier)):
        if network:
            yield label, _network(network)
    for label, attack in (("Attack", made.attack), ("Tuned on", made.tuning_attack)):
        if attack:
            yield label, _attack(attack)
    yield "Device", _machine(description.environment)
    yield "Versions", _listed(description.environment.versions)
