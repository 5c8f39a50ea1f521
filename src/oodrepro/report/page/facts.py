"""How one seed of one cell was measured, as labelled lists of what was recorded."""

from collections.abc import Iterator, Mapping
from typing import Any

from oodrepro.core.provenance import NetworkRecord
from oodrepro.evaluation.differences import flattened, shown
from oodrepro.evaluation.results import Trial
from oodrepro.papers.names import set_title

# Under their own names, these would pass for the classifier's accuracy.
_LABELS = {
    "clean_accepted": "clean images that the detector accepts (%)",
    "label_accuracy": "images whose true label gets the verifier's best score (%)",
    "probe_accuracy": "labels that a probe reads from the verifier's code (%)",
}


def _listed(settings: Mapping[str, Any]) -> str:
    # A histogram is for a figure to show.
    short = (item for item in flattened(settings).items() if not item[0].endswith("_concentration"))
    return ", ".join(f"{_LABELS.get(key, key)} {shown(value)}" for key, value in short)


def _network(network: NetworkRecord) -> str:
    if network.is_own:
        return f"{network.options['model']}, weights {network.fingerprint}. Trained elsewhere."
    name = f"{network.backbone} {network.name}, weights {network.fingerprint}".strip()
    if network.is_released:
        return f"{name}. Released by its authors: {_listed(network.options)}."
    return (
        f"{name}. Trained on {network.trained_on:,} images of {set_title(network.data.name)} in "
        f"{network.seconds:,.0f} s on {network.environment.device}: "
        f"{_listed(network.recipe | network.options)}."
    )


def facts(trial: Trial) -> Iterator[tuple[str, str]]:
    description, made, machine = trial.description, trial.provenance, trial.description.environment
    if trial.scores:
        yield "Tested on", "{:,} positives, {:,} negatives".format(*map(len, trial.scores))
    yield "Settings", _listed(made.settings) or "none"
    if found := _listed(description.details):
        yield "Tuned or recorded values", found
    for data in made.data:
        title = f"{set_title(data.name)}, {data.split}"
        yield "Data", f"{title}: {data.count:,} images, fingerprint {data.fingerprint}"
    yield "Splits", _listed(made.splits)
    for label, network in zip(("Classifier", "Verifier"), made.networks, strict=False):
        yield label, _network(network)
        if network.held_out:
            yield f"{label}, on held-out images", _listed(network.held_out)
    for label, attack in (("Attack", made.attack), ("Tuned on", made.tuning_attack)):
        if attack:
            recorded = attack.settings | attack.results | {"fingerprint": attack.fingerprint}
            yield label, f"{attack.name}: {_listed(recorded)}"
    yield "Device", f"{machine.device}, {machine.precision}, threads {machine.threads}"
    yield "Versions", _listed(machine.versions)
