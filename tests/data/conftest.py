import hashlib
import tarfile
import zipfile
from dataclasses import replace
from io import BytesIO

import pytest
from PIL import Image

from oodrepro.data.catalogue import SETS


@pytest.fixture
def picture():
    """The bytes of a flat PNG. Readers go by contents, so it may be stored under any ending."""

    def make(colour, size=(32, 32), mode="RGB"):
        colour = (colour,) * 3 if mode == "RGB" and isinstance(colour, int) else colour
        Image.new(mode, size, colour).save(buffer := BytesIO(), "PNG")
        return buffer.getvalue()

    return make


@pytest.fixture
def pack():
    """Write files as a zip, a tar or a folder, according to the path's ending."""

    def write(path, files):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for name, contents in files.items():
                    archive.writestr(name, contents)
        elif path.suffix in {".gz", ".tgz"}:
            with tarfile.open(path, "w:gz") as archive:
                for name, contents in files.items():
                    member = tarfile.TarInfo(name)
                    member.size = len(contents)
                    archive.addfile(member, BytesIO(contents))
        else:
            for name, contents in files.items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(contents)
        return path

    return write


@pytest.fixture
def make_official(monkeypatch):
    """Have the catalogue take these contents for a set's official file, at `host` if given."""

    def declare(name, filename, contents, host=None):
        def swapped(file):
            url = f"{host}/{filename}" if host else file.url
            return replace(file, url=url, md5=hashlib.md5(contents).hexdigest())

        files = tuple(swapped(f) if f.filename == filename else f for f in SETS[name].files)
        monkeypatch.setitem(SETS, name, replace(SETS[name], files=files))

    return declare
