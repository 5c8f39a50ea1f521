"""How `format3/` was written. It runs on commit 68b276f alone, and is kept as a record.

    git worktree add ../released 68b276f
    PYTHONPATH=../released/src:tests python -m past.write_format3 tests/past/format3

Never write `format3/` again: a later format gets a folder of its own.
"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

import oodrepro
from past import inputs


def verifiers(out, sets):
    train, new, model = sets / "train.npz", sets / "id.npz", inputs.model()
    np.savez(sets / "unsorted.npz", x=np.load(new)["x"])
    oodrepro.fit(train, out / "default", encoder="untrained", keep_examples=True)
    oodrepro.calibrate(out / "default", sets / "unsorted.npz", out / "unlabelled", accept=0.9)
    reading = {"model": model, "calibration": new}
    full = {"method": "pretrained_verifier", "encoder": "untrained"}
    oodrepro.fit(train, out / "pretrained_verifier.model", **full, **reading)
    oodrepro.fit(train, out / "knn.model", method="knn", accept=0.8, per_class=True, **reading)
    oodrepro.fit(train, out / "msp.model", method="msp", model=model, calibration="split")
    oodrepro.calibrate(out / "msp.model", new, out / "pooled.model", model=model, per_class=False)


def verdicts(out):
    found, (images, labels) = {}, inputs.judged()
    for path in sorted(out.glob("verifiers/*")):
        verifier = oodrepro.Verifier(path, inputs.model() if path.suffix else None)
        found[path.name] = {
            source: [
                {key: value for key, value in asdict(verdict).items() if key != "_own"}
                for verdict in verifier.check(images, given)
            ]
            for source, given in (("given", labels), ("predicted", None))
        }
    return found


def main(out, sets):
    inputs.write_sets(sets)
    verifiers(out / "verifiers", sets)
    rows = (f"{json.dumps(key)}: {json.dumps(row)}" for key, row in verdicts(out).items())
    (out / "verdicts.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
