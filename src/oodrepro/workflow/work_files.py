"""Whether the images, weights and attacks under `work/` are whole, and made from today's inputs.

Snakemake goes by times, which a copy resets, and takes any file that exists for finished work.
"""

import json
from pathlib import Path

from oodrepro.config.specs import AttackSpec, ImagesSpec, NetworkSpec, ReleasedSpec, Spec
from oodrepro.core.storage import DamagedFileError, load_header, sha256_of
from oodrepro.data.images import load_data_record
from oodrepro.data.sources import local_files, own_files
from oodrepro.workflow.layout import Layout

UNUSABLE = (FileNotFoundError, NotADirectoryError, DamagedFileError)


def source_times(spec: ImagesSpec) -> str:
    """Of the user's files that a split is prepared from."""
    files = (
        own_files(spec.source) if spec.source else local_files(spec.name, spec.split, spec.data_dir)
    )
    return json.dumps({str(path): path.stat().st_mtime_ns for path in files})


def sources_path(spec: ImagesSpec, layout: Layout) -> Path:
    return layout.images(spec.name, spec.split).with_suffix(".sources")


def history_path(spec: ImagesSpec, layout: Layout) -> Path:
    """The fingerprints that this split has had in this folder."""
    return layout.images(spec.name, spec.split).with_suffix(".history")


def attack_origin(spec: AttackSpec, layout: Layout) -> list[str]:
    """The fingerprints of the weights and of the images that are attacked."""
    images = load_data_record(layout.test_images(spec.classifier.in_dist))
    return [layout.network_record(spec.classifier).fingerprint, images.fingerprint]


def holds(spec: Spec, layout: Layout) -> bool:
    try:
        match spec:
            case ImagesSpec():
                load_data_record(layout.images(spec.name, spec.split))
                # Prepared images outlive the files that they were read from.
                noted = sources_path(spec, layout).read_text(encoding="utf-8")
                return source_times(spec) in (noted, "{}")
            case NetworkSpec():
                record = layout.network_record(spec)
                file = layout.released(spec) if isinstance(spec, ReleasedSpec) else None
                if file and file.exists() and sha256_of(file) != record.options["sha256"]:
                    return False
                return record.data == load_data_record(layout.training_images(spec.in_dist))
            case AttackSpec():
                origin = load_header(layout.attack(spec), "attack").get("origin")
                return origin == attack_origin(spec, layout)
    except UNUSABLE:
        pass
    return False
