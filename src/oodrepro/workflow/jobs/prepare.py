"""Fetch or read one split, and store it in the form that every later job reads."""

import logging
from contextlib import suppress

from oodrepro.config.specs import ImagesSpec
from oodrepro.core.errors import UserError
from oodrepro.core.storage import write_text
from oodrepro.data.collection import Collection
from oodrepro.data.images import ImageSource, load_data_record, save_images
from oodrepro.data.obtain import prepare
from oodrepro.data.pixels import BENCHMARK_SHAPE
from oodrepro.data.sources import has_captions, how_to_get
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.work_files import UNUSABLE, history_path, source_times, sources_path

logger = logging.getLogger(__name__)


def read(spec: ImagesSpec) -> ImageSource:
    if spec.needs_captions and not has_captions(spec.name, spec.split, spec.data_dir):
        mend = how_to_get(spec.name, spec.data_dir, captions=True)
        raise UserError(f"The captions of {spec.name} are missing. {mend}")
    if spec.source:
        collection = Collection(spec.source)
        return collection.decoded(collection.names(), BENCHMARK_SHAPE)
    return prepare(spec.name, spec.split, spec.data_dir, offline=spec.offline)


def run(spec: ImagesSpec, layout: Layout) -> None:
    path, history = layout.images(spec.name, spec.split), history_path(spec, layout)
    sources, images = source_times(spec), read(spec)
    history.parent.mkdir(parents=True, exist_ok=True)
    with history.open("a", encoding="utf-8") as file:
        with suppress(*UNUSABLE):
            print(load_data_record(path).fingerprint, file=file)
        print(images.fingerprint(), file=file)
    save_images(path, spec.name, spec.split, images)
    write_text(sources_path(spec, layout), sources)
    logger.info("%s/%s: %d images", spec.name, spec.split, len(images))
