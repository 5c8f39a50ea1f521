"""A small slice of the demo, killed, cut short, and starved of disk and of GPU memory."""

import os
import re
import signal
import subprocess
import time

import numpy as np
import pytest
import torch

from oodrepro.core.processors import usable_cpus
from oodrepro.core.storage import load_arrays, load_tensor_header, save_arrays
from oodrepro.measurements import load_measurements, measurement_paths
from oodrepro.training import loop
from oodrepro.training.checkpoint import Checkpoint
from oodrepro.workflow.jobs import command as jobs
from runs import SLICE, command, files_under, logs_of, rules_in, snakemake

pytestmark = pytest.mark.slow


def assert_same_numbers(first, second, measurements=3):
    ours, theirs = (load_measurements(folder / "results/demo") for folder in (first, second))
    assert len(ours) == measurements
    for one, other in zip(ours, theirs, strict=True):
        # The key covers the weights and the attacked images.
        assert one.description.key == other.description.key
        assert one.description.values == other.description.values
        np.testing.assert_equal(one.pairs(), other.pairs())


@pytest.mark.skipif(usable_cpus() < 2, reason="needs two CPUs")
def test_two_threads_give_the_same_numbers_on_one_core_and_on_eight(tmp_path):
    config = ["datasets=cifar10", "backbones=vgg13", "methods=msp", "negatives=isun", "threads=2"]
    config += ["classifiers={vgg13: {shift: 2, epochs: 1}}", "splits={train: 320}"]
    for cores in (1, 8):
        folder = tmp_path / str(cores)
        output = snakemake(folder, "compare", "--printshellcmds", config=config, cores=cores)
        # Other detectors sum in these pools, which torch's own count does not set.
        assert re.search(r"OMP_NUM_THREADS=2 OPENBLAS\S+=2 MKL\S+=2 .*jobs score", output)
        (weights,) = folder.rglob("*.safetensors")
        assert load_tensor_header(weights, "weights")["record"]["environment"]["threads"] == 2
    assert_same_numbers(tmp_path / "1", tmp_path / "8", measurements=2)


def wait_for(line, folder, run):
    """Until a job has written it to its log."""
    while not re.search(line, logs_of(folder)):
        assert run.poll() is None, f"the run never said {line}"
        time.sleep(0.01)


def stop_at(folder, line, how):
    words = command(folder, "compare", config=SLICE, cores=1)
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Tests that run in the background inherit a deaf ear for Ctrl-C.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(words, start_new_session=True, **options) as run:
        wait_for(line, folder, run)
        os.killpg(run.pid, how)
        run.wait(timeout=300)
    assert run.returncode != 0


def test_a_run_that_is_stopped_again_and_again_on_one_core_ends_the_same(left_alone, tmp_path):
    stop_at(tmp_path, "epoch 1/3", signal.SIGKILL)
    (half_written := tmp_path / "results/demo/.metrics.csv.1.partial").touch()
    stop_at(tmp_path, "measured .* mahalanobis", signal.SIGINT)
    snakemake(tmp_path, "compare", config=SLICE, cores=1)
    assert_same_numbers(left_alone, tmp_path)
    assert not half_written.exists()


def test_a_job_that_outlives_its_snakemake_is_waited_for(left_alone, tmp_path):
    words = command(tmp_path, "compare", config=SLICE)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, start_new_session=True, **options) as first:
        wait_for("epoch 1/3", tmp_path, first)
        first.kill()
        # Held still, so that it is in mid-training when its successor starts.
        os.killpg(first.pid, signal.SIGSTOP)
        with subprocess.Popen(words, **options) as second:
            started = any("Job stats" in said for said in second.stdout)
            os.killpg(first.pid, signal.SIGCONT)
            second.communicate(timeout=300)
    assert started
    assert second.returncode == 0
    assert "already up to date" in logs_of(tmp_path)
    assert_same_numbers(left_alone, tmp_path)


def test_a_lost_cell_is_made_again_from_truncated_files_and_the_others_stay(left_alone, copy):
    root = copy / "results/demo"
    for pattern in ("images/digits/train.npz", "weights/**/*.safetensors", "attacks/**/*.npz"):
        (path,) = root.glob(f"work/{pattern}")
        path.write_bytes(path.read_bytes()[:-1000])
    next(root.rglob("*.adversarial.seed0.npz")).unlink()
    # As if another machine had made them, so that the new weights are not theirs.
    for path in measurement_paths(root):
        header, arrays = load_arrays(path, "measurement")
        header["provenance"]["classifier"]["fingerprint"] = "elsewhere"
        save_arrays(path, "measurement", header, arrays)
    kept = {path: path.read_bytes() for path in measurement_paths(root)}
    before, config = files_under(root), [*SLICE, "replace=false"]

    foreseen = snakemake(copy, "compare", "--dry-run", config=config)
    assert files_under(root) == before
    output = snakemake(copy, "compare", config=config)
    assert rules_in(output) == rules_in(foreseen)
    assert {"prepare", "train", "attack", "score"} <= set(rules_in(output))
    assert {path: path.read_bytes() for path in kept} == kept
    assert_same_numbers(left_alone, copy)
    assert "Nothing to be done" in snakemake(copy, "compare", config=config)


@pytest.fixture
def training(copy, monkeypatch):
    """The training job, in this process, and with its weights not yet made."""
    root = copy / "results/demo"
    (weights,) = root.rglob("*.safetensors")
    weights.unlink()
    monkeypatch.setattr(jobs, "_log_to", lambda path: None)
    paths = {"root": root, "data": copy, "output": weights, "log": root / "logs/unused.log"}
    return lambda: jobs.main(["train", *(f"--{name}={path}" for name, path in paths.items())])


def assert_resumes_and_lost_nothing(training, copy, caplog):
    with caplog.at_level("INFO"):
        assert training() == 0
    assert "resuming after epoch 1" in caplog.text
    assert "Traceback" not in caplog.text
    (weights,) = copy.rglob("*.safetensors")
    undisturbed = load_measurements(copy / "results/demo")[0].description.provenance.classifier
    assert (
        load_tensor_header(weights, "weights")["record"]["fingerprint"] == undisturbed.fingerprint
    )


def test_a_full_disk_is_named_and_loses_no_epoch(training, copy, fill_disk, caplog):
    def save_and_fill(checkpoint, *state, save=Checkpoint.save):
        save(checkpoint, *state)
        fill_disk(checkpoint.path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_fill)
        assert training() == 1
    assert re.search(r"\.checkpoint: No space left on device\. Free some space", caplog.text)
    assert_resumes_and_lost_nothing(training, copy, caplog)


def test_a_full_gpu_is_named_and_loses_no_epoch(training, copy, caplog):
    def rate_or_fail(recipe, done, rate=loop.learning_rate):
        if done > 0.5:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")
        return rate(recipe, done)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "learning_rate", rate_or_fail)
        assert training() == 1
    assert re.search(r"The GPU ran out of memory.*gpu_jobs=1", caplog.text)
    assert '--config "classifiers={resnet34: {batch_size: 8}}"' in caplog.text
    assert_resumes_and_lost_nothing(training, copy, caplog)
