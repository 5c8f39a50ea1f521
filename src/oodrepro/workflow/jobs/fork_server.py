"""Imports torch once for a whole run, and forks a process for each job.

A job's own command lends that process its terminal, and exits with its status.
"""

import atexit
import gc
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module

# Names the socket of the server whose thread pools have this size. They are fixed on import. A job
# that Slurm has started keeps to its own allocation.
_ADDRESS = "OODREPRO_FORK_SERVER_{}_" + os.environ.get("SLURM_JOB_ID", "")
# Each rule's module, and the slow imports that it makes only on its way.
_PRELOADED = {
    "prepare": ["oodrepro.workflow.jobs.prepare", "sklearn.datasets"],
    "train": ["oodrepro.workflow.jobs.train", "torch._dynamo"],
    "attack": ["oodrepro.measure.attacks"],
    "score": ["oodrepro.workflow.jobs.score", "sklearn.linear_model"],
    "pictures": ["oodrepro.workflow.jobs.pictures"],
    "render": [
        "oodrepro.workflow.jobs.render",
        "matplotlib.figure",
        "matplotlib.backends.backend_pdf",
    ],
}


def thread_pools(threads: int) -> dict[str, str]:
    return {f"{pool}_NUM_THREADS": str(threads) for pool in ("OMP", "OPENBLAS", "MKL")}


def start(threads: int) -> None:
    """Serve the jobs that this process starts, for as long as it lives."""
    folder = tempfile.mkdtemp(prefix="oodrepro.")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    # Where no socket can be made, as under a very long path, each job imports for itself.
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | thread_pools(threads),
        )
        atexit.register(server.communicate)
        os.environ[_ADDRESS.format(threads)] = address


def hand_over(arguments: list[str]) -> int | None:
    """The job's exit status, or None if no server takes it."""
    if not (address := os.environ.get(_ADDRESS.format(os.environ.get("OMP_NUM_THREADS")))):
        return None
    with socket.socket(socket.AF_UNIX) as server:
        if server.connect_ex(address):
            return None
        # Ctrl-C reaches the forked process too, which is waited for while it clears up.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with suppress(ConnectionError):
            socket.send_fds(server, [b"\n"], [0, 1, 2])
            server.sendall(json.dumps([arguments, dict(os.environ)]).encode() + b"\n")
            if status := server.recv(1):
                return status[0]
    print("Error: The job was stopped, by Ctrl-C, a kill or a lack of memory.", file=sys.stderr)
    return 1


def _run(client: socket.socket, streams: list[int], arguments: list[str]) -> None:
    from oodrepro.workflow.jobs.command import main

    def die_with_the_client() -> None:
        with suppress(ConnectionError):
            client.recv(1)
        os._exit(1)

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    threading.Thread(target=die_with_the_client, daemon=True).start()
    status = main(arguments)
    sys.stdout.flush()
    client.send(bytes([status]))
    os._exit(status)


def _fork(client: socket.socket, streams: list[int], listener: socket.socket) -> None:
    with client.makefile("rb") as request:
        if not (line := request.readline()).endswith(b"\n"):
            return
    arguments, environment = json.loads(line)
    for module in ("oodrepro.workflow.jobs.command", *_PRELOADED.get(arguments[0], ())):
        import_module(module)
    # A search for garbage among the modules would copy every page of theirs.
    gc.freeze()
    if not os.fork():
        gc.enable()
        listener.close()
        os.environ.update(environment)
        _run(client, streams, arguments)


def _serve(listener: socket.socket) -> None:
    gc.disable()
    # Its input ends when Snakemake does, however that happens. Running jobs go on.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            streams = socket.recv_fds(client, 1, 3)[1]
            _fork(client, streams, listener)
        for stream in streams:
            os.close(stream)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _serve(socket.socket(fileno=int(sys.argv[1])))
