"""How `format2/` was written. It runs on commit 52e05fb alone, and is kept as a record.

    git worktree add ../released 52e05fb
    PYTHONPATH=../released/src:tests python -m past.write_format2 tests/past/format2

Never write `format2/` again: a later format gets a folder of its own.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import oodrepro
from oodrepro.api import sizing
from past import inputs

# Stands for the preset that `fit` takes its sizes from, to keep the files small.
NARROW = """
feature_verifier: {recipe: {width: 0.02}}
dvn:
  recipe: &narrow {width: 0.015, learning_rate: 0.02}
  readings: {<<: *narrow, epochs: 8, batch_size: 16}
  network: {latent: 4, critic_width: 4, prior_recipe: {epochs: 2}}
  score: {samples: 5}
"""
WITH_MODEL = ("feature_verifier", "pretrained_verifier", "knn", "odin", "mahalanobis")
WITHOUT = ("feature_verifier_blackbox", "pretrained_verifier_blackbox", "dvn", "dvn_reading_plain")
EVALUATED = ["msp", "energy", "max_logit", "vim", "react", "ash", "gram", "lid", "kd_pu"]


def verifiers(out, sets):
    train, model = sets / "train.npz", inputs.model()
    for method in (*WITH_MODEL, *WITHOUT):
        options = {"encoder": "untrained"} if "pretrained" in method else {"epochs": 8}
        options |= {"model": model} if method in WITH_MODEL else {}
        oodrepro.fit(
            train, out / (method + ".model" * ("model" in options)), method=method, **options
        )
    own = f"{out.parent}/benchmark/detector.py:NearestMean"
    oodrepro.fit(train, out / "own.model", method=own, model=model)
    options = {"model": model, "accept": 0.8, "per_class": True}
    oodrepro.calibrate(out / "knn.model", sets / "id.npz", out / "per_class.model", **options)


def verdicts(out):
    found, (images, labels) = {}, inputs.judged()
    for path in sorted(out.glob("**/verifiers/*")):
        model = inputs.model() if path.suffix or "evaluation" in path.parts else None
        code = f"{out}/benchmark/detector.py:NearestMean" if path.stem == "own" else None
        verifier = oodrepro.Verifier(path, model, detector=code)
        found[str(path.relative_to(out))] = {
            "given": [asdict(verdict) for verdict in verifier.check(images, labels)],
            "predicted": [asdict(verdict) for verdict in verifier.check(images)],
        }
    return found


def evaluation(out, sets):
    images = {"train": sets / "train.npz", "id": sets / "id.npz", "ood": sets / "strange.npz"}
    methods = [*EVALUATED, "relative_mahalanobis"]
    oodrepro.evaluate(inputs.model(), out=out, methods=methods, attacks=["fgsm"], **images)
    # They are large, and nothing reads them.
    (out / "report.html").unlink()
    (out / "paired.csv").unlink()
    for folder in ("work", "compared", "tables"):
        shutil.rmtree(out / folder)


def benchmark(folder, scratch):
    """A user's classifier and detector, as `config.yaml` there names them."""
    shutil.copytree(folder, scratch)
    subprocess.run([sys.executable, "-m", "oodrepro", "run", "compare"], cwd=scratch, check=True)
    measurements = "results/demo/measurements"
    shutil.copytree(scratch / measurements, folder / "measurements")


def main(out, sets):
    inputs.write_sets(sets)
    (sets / "quick.yaml").write_text(NARROW)
    sizing.PRESETS = sets
    verifiers(out / "verifiers", sets)
    evaluation(out / "evaluation", sets)
    rows = (f"{json.dumps(key)}: {json.dumps(row)}" for key, row in verdicts(out).items())
    (out / "verdicts.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
    benchmark(out / "benchmark", sets / "benchmark")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
