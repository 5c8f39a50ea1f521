"""Fetch or read one split, and store it in the form that every later job reads."""

import logging

from oodrepro.config.specs import ImagesSpec
from oodrepro.data.collection import Collection
from oodrepro.data.images import ImageSet, save_image_set
from oodrepro.data.pixels import BENCHMARK_SHAPE
from oodrepro.data.prepare import prepare
from oodrepro.data.sources import has_captions, how_to_get
from oodrepro.errors import UserError
from oodrepro.layout import Layout

logger = logging.getLogger(__name__)


def run(spec: ImagesSpec, layout: Layout) -> None:
    if spec.needs_captions and not has_captions(spec.name, spec.split, spec.data_dir):
        mend = how_to_get(spec.name, spec.data_dir, captions=True)
        raise UserError(f"The captions of {spec.name} are missing. {mend}")
    if spec.source:
        collection = Collection(spec.source)
        images = ImageSet(collection.pixels(collection.names(), BENCHMARK_SHAPE))
    else:
        images = prepare(spec.name, spec.split, spec.data_dir, offline=spec.offline)
    save_image_set(layout.images(spec.name, spec.split), spec.name, spec.split, images)
    logger.info("%s/%s: %d images", spec.name, spec.split, len(images))
