"""Whether a stored measurement still answers its cell. It takes no trained weights or images."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from oodrepro.config.specs import (
    AnyNetwork,
    ImagesSpec,
    OwnModelSpec,
    ReleasedSpec,
    ScoringSpec,
    TrainingSpec,
)
from oodrepro.core.addresses import hub_address
from oodrepro.core.cells import ADAPTIVE, Cell, attack_of
from oodrepro.core.provenance import NetworkRecord, Provenance
from oodrepro.core.storage import sha256_of
from oodrepro.data.images import load_data_record
from oodrepro.data.sources import is_available
from oodrepro.evaluation.differences import flattened, shown
from oodrepro.measurements import (
    CleanReader,
    Description,
    load_clean,
    load_description,
    measurement_path,
)
from oodrepro.methods.specs import revisions_of
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.specs import Specs
from oodrepro.workflow.work_files import UNUSABLE, history_path, holds, source_times

# Of the largest logit. Another machine rounds them otherwise.
_ROUNDING = 2e-3


def stored(
    cell: Cell, seed: int, layout: Layout, read_clean: CleanReader = load_clean
) -> Description | None:
    """How the cell's measurement was made, if it is there and whole."""
    with suppress(*UNUSABLE):
        return load_description(measurement_path(layout.root, cell, seed), read_clean)
    return None


def _networks(record: NetworkRecord | None, spec: AnyNetwork | None) -> tuple[Any, Any]:
    if record is None or spec is None:
        return record and record.name, spec and spec.name
    recipe = spec.recipe.model_dump(mode="json") if isinstance(spec, TrainingSpec) else {}
    planned = record.model_copy(update={"recipe": recipe, "options": spec.options})
    return {"name": record.name, **record.settings}, {"name": spec.name, **planned.settings}


def _other_settings(made: Provenance, cell: Cell, spec: ScoringSpec) -> Iterator[str]:
    """One that only one side has differs too, unless it is null."""

    def attack(negative: str | None) -> dict[str, Any] | None:
        planned = spec.attacks.get(attack_of(negative) or "")
        return planned.settings | {"images": planned.images} if planned else None

    method, is_trained = spec.methods[cell.method], isinstance(spec.classifier, TrainingSpec)
    settings: dict[str, Any] = method.settings | {ADAPTIVE: spec.adaptive.get(cell.negative)}
    source = made.settings.get("source", "")
    if source != settings.get("source", source):
        from oodrepro.formats.v1 import is_unedited

        settings["source"] = source if is_unedited(settings["code"], source) else settings["source"]
    pairs = {
        "splits": (made.splits, spec.splits.model_dump()),
        "classifier": _networks(made.classifier, spec.classifier),
        "verifier": _networks(made.verifier, method.verifier),
        "attack": (made.attack and made.attack.settings, attack(cell.negative)),
        "tuning attack": (
            made.tuning_attack and made.tuning_attack.settings,
            attack(cell.tuned_on()),
        ),
        cell.method: (made.settings, settings),
        "revision": (made.revisions, revisions_of(cell, method, is_trained=is_trained)),
    }
    # Through JSON, as the record went, so that a tuple equals a list.
    unequal = {part: pair for part, pair in pairs.items() if pair[0] != pair[1]}
    sides = (json.dumps({part: pair[side] for part, pair in unequal.items()}) for side in (0, 1))
    recorded, planned = map(flattened, map(json.loads, sides))
    for key in recorded | planned:
        if (then := recorded.get(key)) != (now := planned.get(key)):
            yield f"{key} {shown(then)}, where this run has {shown(now)}"


def _answers_alike(record: NetworkRecord, spec: OwnModelSpec) -> bool:
    if not record.answers:
        from oodrepro.formats.v1 import is_unedited

        return is_unedited(spec.options["model"], record.options.get("source", ""))
    slack = _ROUNDING * max(map(abs, record.answers))
    return bool(np.allclose(record.answers, spec.answers, rtol=0, atol=slack))


def _encoder_hash(address: str) -> str:
    import torch

    from oodrepro.adapters.hub.encoder import load_encoder

    return load_encoder(address, torch.device("cpu")).fingerprint


class Staleness:
    """A cell stays if its networks were trained anew, or it came with another copy of a set."""

    def __init__(self, specs: Specs, layout: Layout) -> None:
        self._specs, self._layout = specs, layout
        self._pixels, self._sha256 = cache(self._fingerprints), cache(sha256_of)
        self._encoder_hash, self._released = cache(_encoder_hash), dict[Path, str]()
        # The splits whose files had to be read, since they were touched or never prepared.
        self.reread: list[ImagesSpec] = []

    def _fingerprints(self, name: str, split: str) -> tuple[str | None, set[str]]:
        """What a job would find now, and what earlier jobs in this folder found."""
        spec, now, earlier = self._specs.images(name, split), None, set[str]()
        with suppress(*UNUSABLE):
            earlier.update(history_path(spec, self._layout).read_text(encoding="utf-8").split())
        with suppress(*UNUSABLE):
            earlier.add(now := load_data_record(self._layout.images(name, split)).fingerprint)
        is_supplied = (earlier or spec.source) and source_times(spec) != "{}"
        is_here = is_supplied and (spec.source or is_available(name, split, spec.data_dir))
        if is_here and not holds(spec, self._layout):
            from oodrepro.workflow.jobs.prepare import read

            now = read(spec).fingerprint()
            self.reread.append(spec)
        return now, earlier

    def _other_images(self, made: Provenance) -> Iterator[str]:
        trained_on = (network.data for network in made.networks)
        for data in filter(None, (*made.data, made.tuning_data, *trained_on)):
            now, earlier = self._pixels(data.name, data.split)
            is_ours = data.fingerprint in earlier or data.name in self._specs.settings.own.negatives
            if is_ours and now not in (None, data.fingerprint):
                images = f"{data.name}/{data.split} images"
                yield f"{images} {data.fingerprint}, where this run has {now}"

    def _weights_in(self, spec: ReleasedSpec, record: NetworkRecord) -> str:
        file = self._layout.released(spec)
        if not file.exists() or self._sha256(file) == record.options.get("sha256"):
            return record.fingerprint
        if file not in self._released:
            from oodrepro.workflow.classifiers import read_released

            self._released[file] = read_released(spec, self._layout).fingerprint()
        return self._released[file]

    def _other_weights(self, found: Description, spec: ScoringSpec) -> Iterator[str]:
        """Of the networks that come from a file."""
        record, network = found.provenance.classifier, spec.classifier
        now = network.fingerprint if isinstance(network, OwnModelSpec) else record.fingerprint
        now = self._weights_in(network, record) if isinstance(network, ReleasedSpec) else now
        if now != record.fingerprint:
            yield f"weights {record.fingerprint}, where this run has {now}"
        if isinstance(network, OwnModelSpec) and not _answers_alike(record, network):
            yield "a classifier that computes something else from the same weights"
        encoder, then = spec.methods[found.cell.method].encoder, found.details.get("encoder_hash")
        place = hub_address(encoder) if encoder and then else None
        if place and place.is_folder and (now := self._encoder_hash(place.place)) != then:
            yield f"the encoder {then}, where this run has {now}"

    def conflict(self, found: Description, spec: ScoringSpec) -> str | None:
        """The first way in which it was made otherwise than this job would make it."""
        made = found.provenance
        checks = (
            _other_settings(made, found.cell, spec),
            self._other_weights(found, spec),
            self._other_images(made),
        )
        return next((difference for check in checks for difference in check), None)
