import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from oodrepro.config.specs import DownloadSpec
from oodrepro.core.errors import UserError
from oodrepro.data import download, limits
from oodrepro.data.obtain import prepare
from oodrepro.workflow.jobs import download as job
from oodrepro.workflow.layout import Layout


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(asked)
        time.sleep(server.delay)
        # The next answer may be an error, or break off after some bytes.
        fault = server.faults.pop(0) if server.faults else {}
        start = fault.get("start", asked if server.resumes else 0)
        status = 416 if start >= len(server.body) > 0 else 206 if asked and server.resumes else 200
        self.send_response(fault.get("status", server.status or status))
        if status == 206:
            self.send_header("Content-Range", f"bytes {start}-{len(server.body) - 1}/*")
        if server.announced is not None:
            self.send_header("Content-Length", str(max(0, server.announced - start)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(server.body[start:][: fault.get("bytes")])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch, pack, picture, make_official):
    """A loopback server that the catalogue takes for the home of a two-image iSUN."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "PAUSE_SECONDS", 0)
    images = {f"iSUN/iSUN_patches/{i}.jpeg": picture(i) for i in range(2)}
    body = pack(tmp_path / "served.tar.gz", images).read_bytes()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(body=body, announced=len(body), status=None, delay=0, requests=0)
        vars(server).update(resumes=True, faults=[], starts=[])
        make_official("isun", "iSUN.tar.gz", body, f"http://127.0.0.1:{server.server_port}")
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


def fetch(data_dir, offline=False):
    return prepare("isun", "test", data_dir, offline=offline)


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_a_download_is_kept_and_serves_offline(server, data_dir):
    assert len(fetch(data_dir)) == len(fetch(data_dir, offline=True)) == 2
    assert files_in(data_dir / "isun") == ["iSUN.tar.gz"]
    assert server.requests == 1


def test_two_jobs_download_once(server, data_dir):
    server.delay = 0.3
    with ThreadPoolExecutor() as jobs:
        assert [len(images) for images in jobs.map(fetch, [data_dir] * 2)] == [2, 2]
    assert server.requests == 1
    assert files_in(data_dir) == ["iSUN.tar.gz"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"body": b"short", "announced": None}, "its md5 is"),
        ({"body": b"<html>", "announced": 6}, "a web page"),
        ({"status": 404}, "404"),
        ({"announced": limits.MAX_DOWNLOAD_BYTES + 1}, "past the limit"),
    ],
)
def test_a_bad_download_leaves_nothing(server, data_dir, fault, cause):
    vars(server).update(fault)
    with pytest.raises(UserError, match=cause) as refusal:
        fetch(data_dir)
    assert f"iSUN.tar.gz into {data_dir / 'isun'}" in str(refusal.value)
    assert files_in(data_dir) == []


def test_an_archive_that_was_cut_short_later_is_named(server, data_dir):
    fetch(data_dir)
    archive = data_dir / "isun/iSUN.tar.gz"
    archive.write_bytes(archive.read_bytes()[:-20])
    with pytest.raises(UserError, match=r"iSUN.tar.gz is not the official file.*Remove it"):
        fetch(data_dir)


@pytest.mark.parametrize(
    ("faults", "resumes", "starts"),
    [
        ([{"bytes": 10}] * 12, True, list(range(0, 130, 10))),
        ([{"bytes": 10}, {"status": 503}, {"status": 429}], True, [0, 10, 10, 10]),
        ([{"bytes": 10}, {"start": 5}], True, [0, 10, 0]),
        ([{"bytes": 10}], False, [0, 10]),
    ],
)
def test_a_broken_download_goes_on(server, data_dir, faults, resumes, starts):
    vars(server).update(faults=list(faults), resumes=resumes)
    assert len(fetch(data_dir)) == 2
    assert server.starts == starts
    assert files_in(data_dir) == ["iSUN.tar.gz"]


def test_the_next_run_goes_on_where_this_one_gave_up(server, data_dir):
    server.faults = [{"bytes": 50}, *[{"bytes": 0}] * download.FRUITLESS_TRIES]
    with pytest.raises(UserError, match=r"cut off after 50 of .*goes on from byte 50"):
        fetch(data_dir)
    assert not (data_dir / "isun/iSUN.tar.gz").exists()
    server.starts.clear()
    assert len(fetch(data_dir)) == 2
    assert server.starts == [50]


@pytest.mark.parametrize("size", [50, 5000])
def test_a_part_that_does_not_fit_is_fetched_again(server, data_dir, pack, size):
    pack(data_dir, {"isun/.iSUN.tar.gz.part": bytes(size)})
    assert len(fetch(data_dir)) == 2
    assert server.starts == [size, 0]


def test_a_missing_file_is_asked_for_once_and_the_part_is_kept(server, data_dir, pack):
    pack(data_dir, {"isun/.iSUN.tar.gz.part": server.body[:50]})
    server.status = 404
    with pytest.raises(UserError, match=r"404.*from byte 50"):
        fetch(data_dir)
    assert server.requests == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_not_blamed_on_the_server(server, data_dir):
    (data_dir / "isun").mkdir(parents=True)
    (data_dir / "isun/.iSUN.tar.gz.part").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"No space left on device.*iSUN.tar.gz'"):
        fetch(data_dir)
    assert server.requests == 1


def test_an_unannounced_size_is_limited_too(server, data_dir, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOWNLOAD_BYTES", 10)
    server.announced = None
    with pytest.raises(UserError, match="past the limit"):
        fetch(data_dir)


def test_a_silent_server_times_out(server, data_dir, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    vars(server).update(delay=0.5, body=b"")
    with pytest.raises(UserError, match="timed out"):
        fetch(data_dir)
    assert files_in(data_dir) == []


def test_offline_asks_nothing_of_the_server(server, data_dir):
    with pytest.raises(UserError, match="offline"):
        fetch(data_dir, offline=True)
    assert server.requests == 0


def test_a_users_wrong_archive_is_refused_and_kept(server, data_dir, pack):
    pack(data_dir, {"isun/iSUN.tar.gz": b"mine"})
    with pytest.raises(UserError, match="is not the official file"):
        fetch(data_dir)
    assert (data_dir / "isun/iSUN.tar.gz").read_bytes() == b"mine"
    assert server.requests == 0


def test_a_users_archive_is_read_without_writing(server, data_dir, pack):
    pack(data_dir, {"iSUN.tar.gz": server.body})
    before = data_dir.stat().st_mtime_ns
    assert len(fetch(data_dir)) == 2
    assert data_dir.stat().st_mtime_ns == before
    assert server.requests == 0


def test_a_data_dir_that_cannot_be_written_is_a_short_error(server, data_dir):
    data_dir.write_text("a file, not a folder")
    with pytest.raises(UserError, match="Could not fetch"):
        fetch(data_dir)


@pytest.mark.parametrize("page", [b"<html>Gone.</html>", b"\xef\xbb\xbf\n<!DOCTYPE html>", b""])
def test_a_dead_links_page_is_never_kept_and_the_next_address_is_tried(
    server, data_dir, monkeypatch, page
):
    name, home = "densenet_cifar10.pth", f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(job, "checkpoint_urls", lambda _: [f"{home}/{n}/{name}" for n in "ab"])
    spec, layout, weights = (
        DownloadSpec(name=name, offline=False),
        Layout(data_dir, data_dir),
        server.body,
    )
    vars(server).update(body=page, announced=len(page))
    with pytest.raises(UserError, match=f"/a/.*web page.*/b/.*{name} in {data_dir}/checkpoints"):
        job.run(spec, layout)
    assert not files_in(data_dir)
    vars(server).update(body=weights, announced=len(weights), faults=[{"status": 404}])
    job.run(spec, layout)
    assert (data_dir / "checkpoints" / name).read_bytes() == weights
