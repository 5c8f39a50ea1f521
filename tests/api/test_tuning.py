"""What `evaluate` and `fit` tune a plain class on."""

import pandas as pd
import pytest

import oodrepro
from oodrepro import UserError
from oodrepro.compute.tensor_files import load_tensors
from own_files import digits, photographs, save_folders, trained_model


class Shifted:
    reads = "hidden"

    def __init__(self, model, power=1):
        self.head, self.power = model.head, power

    def tune(self, positives, negatives):
        raise AssertionError("there is nothing to tune on")

    def score(self, hidden):
        return self.head(hidden).abs().pow(self.power).sum(1)


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    parts = {"train": digits("train", 30), "id": digits("test", 15), "ood": [photographs(20)]}
    folder = tmp_path_factory.mktemp("sets")
    return {name: save_folders(folder / name, *each) for name, each in parts.items()}


def test_one_class_gets_two_rows_and_runs_untuned_without_attacks(sets, tmp_path):
    methods = [f"{__name__}:Shifted", f"{__name__}:Shifted(power=2)"]
    oodrepro.evaluate(trained_model(), **sets, out=tmp_path, methods=methods, attacks=[])
    rows = pd.read_csv(tmp_path / "tables/leaderboard.csv")
    assert set(rows.title) == {"Shifted", "Shifted, power=2"}
    assert set(rows.validation) == {"none"}


def test_a_tested_set_cannot_tune(sets, tmp_path):
    with pytest.raises(UserError, match="are also in a tested set"):
        oodrepro.evaluate(
            trained_model(), **sets, tune_on=sets["ood"], out=tmp_path, methods="odin"
        )


def test_a_temperature_is_fitted_on_new_images_that_do_not_calibrate(sets, tmp_path):
    pytest.importorskip("pytorch_ood")
    options = {"method": "pytorch_ood_temperaturescaling", "calibration": sets["id"]}
    oodrepro.fit(
        sets["train"], tmp_path / "guard", model=trained_model(), independent=True, **options
    )
    tensors = load_tensors(tmp_path / "guard", "verifier")[1]
    assert len(tensors["learned.hidden"]) == 30 >= len(tensors["reference"])
