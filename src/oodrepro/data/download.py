"""Checksummed downloads that go on where they broke off, in this run or in the next."""

import hashlib
import logging
import re
from functools import partial
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from ssl import SSLError
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from filelock import FileLock
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_fixed

from oodrepro.core.errors import UserError, is_disk_full
from oodrepro.core.progress import byte_progress
from oodrepro.data import limits
from oodrepro.data.catalogue import OfficialFile

TIMEOUT_SECONDS = 60
PAUSE_SECONDS = 10
# In a row. A try that gets further than any before it is not counted.
FRUITLESS_TRIES = 5
_CHUNK_BYTES = 10**6
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*(<[!?a-zA-Z]|$)")

logger = logging.getLogger(__name__)


class DownloadError(UserError):
    def __init__(self, file: OfficialFile, cause: object) -> None:
        super().__init__(f"Could not fetch {file.url} ({cause}).")


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()


def require_official(path: Path, file: OfficialFile) -> None:
    """Check a file that was found in place. It may be the user's, so it is never deleted."""
    limits.require_within(path.stat().st_size, limits.MAX_DOWNLOAD_BYTES, "bytes", path)
    if (md5 := md5_of(path)) != file.md5:
        raise UserError(
            f"{path} is not the official file: its md5 is {md5}, not {file.md5}. "
            f"Remove it, or replace it with {file.url}."
        )


def download(file: OfficialFile, folder: Path) -> Path:
    """Fetch a file into `folder`. Of several jobs that want it, one fetches and the others wait."""
    target = folder / file.filename
    lock, part = (folder / f".{file.filename}.{ending}" for ending in ("lock", "part"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            if not target.exists():
                logger.info("Downloading %s", file.url)
                _retrying(part)(_fetch, file, part)
                part.replace(target)
            # Only now: without the lock, two jobs could add to one part.
            lock.unlink(missing_ok=True)
    except (OSError, HTTPException) as error:
        if isinstance(error, OSError) and is_disk_full(error):
            error.filename = str(target)
            raise
        kept = f"; the next run goes on from byte {_size(part):,}" if _size(part) else ""
        raise DownloadError(file, f"{error}{kept}") from error
    return target


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _retrying(part: Path) -> Retrying:
    furthest = [_size(part)]

    def is_passing(error: BaseException) -> bool:
        if isinstance(error, HTTPError):
            return error.code in (408, 429) or error.code >= 500
        if isinstance(error, URLError):
            # A machine that has no network is told so at once.
            return furthest[-1] > 0 or isinstance(error.reason, TimeoutError | ConnectionResetError)
        return isinstance(error, HTTPException | ConnectionError | TimeoutError | SSLError)

    def is_stuck(_: RetryCallState) -> bool:
        furthest.append(max(furthest[-1], _size(part)))
        return furthest.count(furthest[-1]) > FRUITLESS_TRIES

    return Retrying(
        retry=retry_if_exception(is_passing),
        stop=is_stuck,
        wait=wait_fixed(PAUSE_SECONDS),
        before_sleep=lambda _: logger.warning("Trying again, from byte %d", _size(part)),
        reraise=True,
    )


def _fetch(file: OfficialFile, part: Path) -> None:
    """Complete the part. If what was kept turns out not to fit, start once more from nothing."""
    start = _size(part)
    try:
        _stream(file, part, start)
        with part.open("rb") as fetched:
            if _MARKUP.match(fetched.read(100)):
                raise DownloadError(file, "the address gives a web page, and may be dead")
        if file.md5 and (md5 := md5_of(part)) != file.md5:
            raise DownloadError(file, f"its md5 is {md5}, not {file.md5}")
    except (DownloadError, HTTPError) as error:
        if isinstance(error, HTTPError) and error.code != 416:
            raise
        part.unlink(missing_ok=True)
        if not start:
            raise
        _fetch(file, part)


def _stream(file: OfficialFile, part: Path, start: int) -> None:
    request = Request(file.url, headers={"Range": f"bytes={start}-"} if start else {})
    with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            start = 0
        elif not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
            raise DownloadError(file, "the server sent another part than was asked for")
        total = start + response.length if response.length else 0
        bar = byte_progress(file.filename, start, total or None)
        with bar, part.open("ab" if start else "wb") as out:
            while chunk := response.read1(_CHUNK_BYTES):
                bar.update(out.write(chunk))
                if max(total, out.tell()) > (limit := limits.MAX_DOWNLOAD_BYTES):
                    raise DownloadError(file, f"past the limit of {limit:,} bytes")
            if out.tell() < total:
                raise ConnectionError(f"cut off after {out.tell():,} of {total:,} bytes")
