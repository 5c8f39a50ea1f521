"""Where a set lies in `data_dir`, and what to tell a user who lacks it. No image is read."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from oodrepro.core.errors import UserError
from oodrepro.data.archives import visible_files
from oodrepro.data.catalogue import SETS, DataSet, OfficialFile, data_set
from oodrepro.data.formats import is_image
from oodrepro.data.image_lists import is_list, read_list

CAPTIONS_FOLDER = "text_c10"
# The one set that is any folder of photographs, since the paper does not say which it used.
SCENES = "lsun"


def npz_path(name: str, split: str, data_dir: Path) -> Path:
    return data_dir / name / f"{split}.npz"


def captions_folder(name: str, data_dir: Path) -> Path:
    return data_dir / name / CAPTIONS_FOLDER


def official_files(entry: DataSet, split: str) -> list[OfficialFile]:
    return [file for file in entry.files if file.split in (None, split)]


def find_official(entry: DataSet, file: OfficialFile, data_dir: Path) -> Path | None:
    """The file, or else the folder extracted from it. The file comes first: it can be checked."""
    sharing = (data_dir / other.name for other in SETS.values() if file in other.files)
    places = (data_dir / entry.name, data_dir / entry.torchvision_folder, data_dir, *sharing)
    found = [place / file.filename for place in places if (place / file.filename).is_file()]
    if file.folder:
        found += [place / file.folder for place in places if (place / file.folder).is_dir()]
    return found[0] if found else None


def has_scenes(name: str, data_dir: Path) -> bool:
    folder = data_dir / name
    return name == SCENES and folder.is_dir() and any(map(is_image, visible_files(folder)))


def local_files(name: str, split: str, data_dir: Path) -> list[Path]:
    """What the user supplies of a split that no checksum pins: if it changes, so do the results."""
    if (path := npz_path(name, split, data_dir)).is_file():
        return [path]
    if has_scenes(name, data_dir):
        return [data_dir / name]
    captions = captions_folder(name, data_dir)
    return [captions] if captions.is_dir() else []


def own_files(source: Path) -> list[Path]:
    """A user's own set, by its newest file and its folders, whose times tell of every change."""
    if source.is_dir():
        found: Iterable[Path] = visible_files(source)
    else:
        listed = read_list(source) if is_list(source) else None
        found = [listed.root / name for name in listed.labels] if listed else []
    files = [file for file in found if is_image(file) and file.exists()]
    newest = sorted(files, key=lambda file: file.stat().st_mtime)[-1:]
    return sorted({source, *(file.parent for file in files), *newest})


def has_captions(name: str, split: str, data_dir: Path) -> bool:
    """Whether the split will come with captions, once its images are there."""
    entry = data_set(name)
    if not entry.captioned:
        return False
    if (path := npz_path(name, split, data_dir)).is_file():
        try:
            with zipfile.ZipFile(path) as arrays:
                return "captions.npy" in arrays.namelist()
        except zipfile.BadZipFile as error:
            raise UserError(f"{path} is not an .npz file. Save it with numpy.savez.") from error
    return entry.generated or captions_folder(name, data_dir).is_dir()


def is_available(name: str, split: str, data_dir: Path, *, captions: bool = False) -> bool:
    """Whether the split can be had with no network."""
    entry = data_set(name)
    if split not in entry.sizes or (captions and not has_captions(name, split, data_dir)):
        return False
    if entry.generated or npz_path(name, split, data_dir).is_file() or has_scenes(name, data_dir):
        return True
    files = official_files(entry, split)
    return bool(files) and all(find_official(entry, file, data_dir) for file in files)


def how_to_get(name: str, data_dir: Path, *, captions: bool = False) -> str:
    """The address of a set, and exactly where to put it."""
    entry = data_set(name)
    folder = data_dir / name
    arrays = " and ".join(str(npz_path(name, split, data_dir)) for split in entry.sizes)
    if entry.generated:
        return f"{name} is generated, and needs no file."
    if name == SCENES:
        return f"Put full-size LSUN scene images in {folder}, or supply {arrays}."
    if not entry.files:
        return f"{name} has no download: supply {arrays}."
    fetch = f"Download {' and '.join(file.url for file in entry.files)} into {folder}"
    if captions and entry.captions_url:
        return (
            f"{fetch}, and copy the folder {CAPTIONS_FOLDER} of {entry.captions_url} to "
            f"{captions_folder(name, data_dir)}. If {arrays} exists, it is read instead, "
            "and must hold 'captions'."
        )
    return f"{fetch}, or supply {arrays}."
