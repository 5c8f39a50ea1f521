"""A user's images, read one at a time from a folder, an archive, a list, an `.npz` or a file."""

import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from tempfile import gettempdir
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oodrepro.core.errors import UserError
from oodrepro.core.progress import progress
from oodrepro.data.archives import (
    DANGLING_LINK,
    IN_ARCHIVE_LINK,
    Member,
    Tree,
    file_member,
    is_hidden,
    numeric_order,
)
from oodrepro.data.decoding import Encoded, UnreadableError, as_stored, in_rgb, upright_size
from oodrepro.data.depth import Depth, kind_of, peak_of, white_of
from oodrepro.data.formats import foreign_format, is_image
from oodrepro.data.image_lists import is_list, read_list
from oodrepro.data.images import ImageSource
from oodrepro.data.pixels import Shape, fitted
from oodrepro.data.readers.npz import npz_labels, stream_npz
from oodrepro.data.rows import RowFile

logger = logging.getLogger(__name__)

Location = str | os.PathLike[str]

_ARCHIVES = (".zip", ".tar", ".tgz", ".gz")
_IMAGES_THAT_SET_THE_SHAPE = 200
_UNREADABLE_NAMED = 5


class _Entry(NamedTuple):
    name: str
    # What an error calls it.
    where: str
    read: Callable[[], Encoded]


class Collection:
    """An image's name is its path inside the folder or archive, or its index in the `.npz`.

    Images of a format that is not read are skipped with a warning, unless `complete` is set.
    """

    def __init__(self, location: Location, *, complete: bool = False) -> None:
        self._complete = complete
        # That of the images which these go with. `images` widens it to hold these too.
        self.depth: Depth = {}
        self.path = Path(location)
        if not (
            self.path.exists() or (complete and self.path.is_symlink() and is_image(self.path))
        ):
            raise UserError(f"{self.path} does not exist. Name a folder, an .npz or an image.")
        suffix = self.path.suffix.lower()
        self._is_tree = self.path.is_dir() or suffix in _ARCHIVES
        self.is_npz = not self._is_tree and suffix == ".npz"
        self.listed = read_list(self.path) if is_list(self.path) else None

    def names(self) -> list[str]:
        """In the order of `images`. No image is decoded."""
        if self.is_npz:
            return [str(index) for index, _ in enumerate(stream_npz(self.path, tell=True))]
        if self.listed:
            return list(self.listed.labels)
        if not self._is_tree:
            return [self.path.name]
        names, skipped, tree = [], defaultdict(list), Tree(self.path)
        for member in tree.members(lambda name: True):
            if self._counts(member):
                if member.fault and not self._complete:
                    raise UnreadableError(self.path / member.name, member.fault)
                names.append(str(member.name))
            elif foreign := foreign_format(member.name):
                skipped[f"{foreign}, which is not read; convert them to PNG or JPEG"].append(
                    member.name
                )
            else:
                skipped["links" if member.fault else "not images"].append(member.name)
        for name in sorted(filter(is_image, tree.hidden)):
            # macOS leaves such a companion beside every file.
            if not (is_hidden(name.parent) or name.name.startswith("._")):
                skipped["hidden, since their names start with a dot"].append(name)
        notes = [
            f"Files skipped as {kind}: {len(files):,}, such as {files[0]}."
            for kind, files in skipped.items()
        ]
        if not names and notes:
            raise UserError(" ".join([f"{self.path} holds no PNG, JPEG or TIFF files.", *notes]))
        if not names:
            raise self._empty()
        for note in notes:
            logger.warning("%s", note)
        return names

    def _counts(self, member: Member) -> bool:
        if member.fault == IN_ARCHIVE_LINK and not self._complete:
            return False
        # It may have led to a whole folder of images.
        if member.fault == DANGLING_LINK and not member.name.suffix:
            return True
        return is_image(member.name) or (self._complete and bool(foreign_format(member.name)))

    def _empty(self) -> UserError:
        return UserError(f"{self.path} holds no images. Put PNG, JPEG or TIFF files there.")

    def _entries(self) -> Iterator[_Entry]:
        if self.is_npz:
            for index, image in enumerate(stream_npz(self.path)):
                yield _Entry(str(index), f"image {index} of {self.path}", image.view)
            return
        if self.listed:
            tree = Tree(self.listed.root)
            for name in self.listed.labels:
                member = file_member(tree.path / name, PurePosixPath(name))
                yield _Entry(name, tree.describe(name), partial(tree.contents, member))
            return
        tree = Tree(self.path if self._is_tree else self.path.parent)
        members = filter(self._counts, tree.members(lambda name: True))
        for member in members if self._is_tree else [file_member(self.path, Path(self.path.name))]:
            name = str(member.name)
            yield _Entry(name, tree.describe(name), partial(tree.contents, member))

    def attempts(
        self, depth: Depth, only: Container[str] | None = None
    ) -> Iterator[Image.Image | UnreadableError]:
        """Each image at a depth that is settled, or why it cannot be had."""
        for name, where, read in self._entries():
            try:
                if only is None or name in only:
                    yield in_rgb(as_stored(read(), where), where, depth)
            except UnreadableError as error:
                yield error

    def images(self) -> Iterator[Image.Image]:
        """All at one depth. One error at the end names those that cannot be read."""
        faults, is_settled = [], False
        for _, where, read in self._entries():
            try:
                pixels = as_stored(read(), where)
                # Only a set with more than 8 bits is read twice.
                if isinstance(pixels, np.ndarray) and not is_settled:
                    self._settle_depth()
                    is_settled = True
                image = in_rgb(pixels, where, self.depth)
            except UnreadableError as error:
                faults.append((where, error.cause))
            else:
                if not faults:
                    yield image
        if len(faults) == 1:
            raise UnreadableError(*faults[0])
        if faults:
            named = "".join(f"\n  {where} ({cause})" for where, cause in faults[:_UNREADABLE_NAMED])
            first = f" The first {_UNREADABLE_NAMED}:" * (len(faults) > _UNREADABLE_NAMED)
            raise UserError(
                f"Cannot use {len(faults):,} images. Replace or remove them.{first}{named}"
            )

    def _settle_depth(self) -> None:
        peaks = defaultdict(list)
        for _, where, read in progress(self._entries(), f"Finding the depth of {self.path}"):
            with suppress(UnreadableError):
                pixels = as_stored(read(), where)
                if isinstance(pixels, np.ndarray) and (peak := peak_of(pixels)) is not None:
                    peaks[kind_of(pixels)].append((peak, where))
        for kind, each in peaks.items():
            known = self.depth.get(kind)
            own = white_of(kind, each, strict=known is None)
            white = max(own, known or own)
            self.depth = {**self.depth, kind: white}
            if known in (None, own):
                logger.info("%s: %s pixels are scaled from 0 to %d.", self.path, kind, white)
            else:
                logger.warning(
                    "%s fits the pixel range 0 to %d, but the training images use 0 to %d. "
                    "It is scaled from 0 to %d.",
                    *(self.path, own, known, white),
                )

    def require_depth(self, depth: Depth) -> None:
        """Once they are read: good images must mean by a value what the training images do."""
        for kind, white in depth.items():
            if self.depth[kind] != white:
                raise UserError(
                    f"{self.path} has values above {white}, the top of the training images' "
                    "range. Save both at the same bit depth, or train on some of these too."
                )

    def usual_shape(self) -> Shape:
        """The shape of median area among the first images. No image is decoded."""
        shapes = []
        for _, where, read in islice(self._entries(), _IMAGES_THAT_SET_THE_SHAPE):
            with suppress(UnreadableError):
                shapes.append(Shape(*upright_size(read(), where)))
        if not shapes:
            # This names the files that cannot be read, if there are any.
            next(self.images(), None)
            raise self._empty()
        return sorted(shapes, key=lambda shape: (shape.area, *shape))[(len(shapes) - 1) // 2]

    def names_labels(self) -> bool:
        """Of a list or an `.npz`."""
        if self.listed:
            return any(self.listed.labels.values())
        with np.load(self.path) as arrays:
            return "y" in arrays

    def labels(self, names: list[str], *, all_classes: bool = True) -> list[str]:
        """Each image's class: its entry in `y` or in the list, or the name of its folder."""
        if self.listed:
            if loose := [name for name in names if not self.listed.labels[name]]:
                raise UserError(f"{loose[0]} in {self.path} has no class. Give it a label from 0.")
            return [str(self.listed.labels[name]) for name in names]
        if self.is_npz:
            return [str(label) for label in npz_labels(self.path, len(names))]
        parts = [PurePosixPath(name).parts for name in names]
        # An archive usually wraps the class folders in one more.
        wrapped = len({part[0] for part in parts}) == 1 and min(map(len, parts)) > 2
        if loose := [name for name, part in zip(names, parts, strict=True) if len(part) < 2]:
            raise UserError(
                f"{loose[0]} in {self.path} has no class. Put each image in its class's folder."
            )
        labels = [part[wrapped] for part in parts]
        if all_classes and self.path.is_dir():
            self._require_no_empty_class(self.path / (parts[0][0] if wrapped else ""), set(labels))
        return labels

    @staticmethod
    def _require_no_empty_class(root: Path, labels: set[str]) -> None:
        """Skipping one would shift the index of every class after it."""
        for folder in sorted(root.iterdir()):
            if folder.is_dir() and not is_hidden(Path(folder.name)) and folder.name not in labels:
                raise UserError(f"The class {folder} has no images. Fill it or remove it.")

    @property
    def root(self) -> str:
        """The folder that the names start from, if they are files on disk."""
        if self.listed:
            return self.listed.root.as_posix()
        if self.path.is_dir():
            return self.path.absolute().as_posix()
        return "" if self._is_tree or self.is_npz else self.path.absolute().parent.as_posix()

    def decoded(self, names: list[str], shape: Shape) -> ImageSource:
        """All the images at one shape, well mixed."""
        return self.decoded_at(names, {shape: shuffled_order(names)})[shape]

    def decoded_at(
        self,
        names: list[str],
        wanted: Mapping[Shape, NDArray[np.int64]],
        labels: NDArray[np.int64] | None = None,
    ) -> dict[Shape, ImageSource]:
        """Some rows of `names` at each shape. One pass decodes them into temporary files."""
        self._require_room(sum(3 * len(rows) * shape.area for shape, rows in wanted.items()))
        kept = {shape: set(rows.tolist()) for shape, rows in wanted.items()}
        files = {shape: RowFile() for shape in wanted}
        for row, image in enumerate(progress(self.images(), f"Reading {self.path}", len(names))):
            for shape in wanted:
                if row in kept[shape]:
                    files[shape].append(fitted(image, shape)[None])
        # The images lie there in the order of `names`.
        return {
            shape: ImageSource(
                files[shape],
                None if labels is None else labels[rows],
                places=np.searchsorted(np.sort(rows), rows),
            )
            for shape, rows in wanted.items()
        }

    def _require_room(self, size: int) -> None:
        if size > (free := shutil.disk_usage(gettempdir()).free):
            raise UserError(
                f"{self.path} takes {size / 1e6:,.1f} MB once decoded, and {gettempdir()} has "
                f"{free / 1e6:,.1f} MB free. Set TMPDIR to a larger disk, or use fewer images."
            )


def shuffled_order(names: list[str]) -> NDArray[np.int64]:
    """One order for the same names, however they are stored, in which the classes are mixed."""
    ordered = sorted(range(len(names)), key=lambda row: numeric_order(PurePosixPath(names[row])))
    return np.random.RandomState(0).permutation(ordered)
