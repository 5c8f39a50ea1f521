import csv
from dataclasses import replace

import pytest

from oodrepro.core.cells import Cell
from oodrepro.measurements import save_measurement
from oodrepro.papers.published import KEY_COLUMNS
from oodrepro.papers.registry import published
from oodrepro.report.summary import summary
from synthetic import measurement, render, write

STAND_IN = Cell("cifar10", "resnet34", "tinyimagenet_rebuilt", "dvn", "none")
ATTACK = Cell("cifar10", "resnet34", "bim", "lid", "adversarial")
ACCURACY = Cell("cifar10", "vgg13", "", "cross_entropy", "")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("results"), [ATTACK, ACCURACY], accuracy=93.5)
    for seed in (0, 1):
        write(root, [STAND_IN], seed, scores=([1, 3], [0, 2]))
    render(root)
    return root


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_six_columns_name_a_row_of_metrics(root):
    rows = read(root / "metrics.csv")
    assert list(rows[0])[:7] == [*Cell._fields, "metric", "value"]
    by_key = {tuple(row.values())[:6]: row for row in rows}
    assert len(by_key) == len(rows) == 4 * 8 + 2
    assert by_key[(*ACCURACY, "test_error")]["value"] == "6.5"
    row = by_key[(*STAND_IN, "auroc")]
    assert (row["value"], row["seeds"]) == ("75.0", "0 1")
    assert row["deviations"].startswith("stand-in set")


def test_every_metric_has_an_interval_and_several_seeds_a_spread(root):
    for row in read(root / "metrics.csv"):
        assert float(row["ci_low"]) <= float(row["value"]) <= float(row["ci_high"])
        assert (row["seed_sd"] == "") == (row["seeds"] == "0")


def test_methods_on_the_same_images_are_paired(tmp_path):
    write(tmp_path, [STAND_IN, STAND_IN._replace(method="msp")], scores=([1, 3], [0, 2]))
    write(tmp_path, [STAND_IN._replace(method="knn")], splits={"test": 50})
    render(tmp_path)
    (row,) = read(tmp_path / "paired.csv")
    assert list(row.values())[3:] == ["dvn", "none", "msp", "none", "auroc", "0.0", "0.0", "0.0"]


def test_a_claim_comes_with_its_rule_and_evidence(root):
    claims = {row["claim"]: row for row in read(root / "claims.csv")}
    assert claims["dvn_prior_helps"]["verdict"] == "untested"
    row = claims["dvn_detects_ood"]
    assert (row["verdict"], row["open"], row["not_run"]) == ("inconclusive", "1", "17")
    assert row["rule"].startswith("AUROC is above 90")
    assert "Tiny-ImageNet (rebuilt): DVN = 75.00 [" in row["evidence"]


def test_an_attack_is_held_against_three_sets_of_positives(root):
    rows = [row for row in read(root / "metrics.csv") if row["method"] == "lid"]
    counts = {row["negative"]: row["positives"] for row in rows}
    assert counts == {"bim": "180", "bim_all_positives": "200", "bim_noisy_twins": "100"}


def test_the_comparison_keeps_every_published_row(root):
    rows = read(root / "comparison.csv")
    assert list(rows[0])[:12] == [*KEY_COLUMNS, "published", "measured", "verdict", "deviations"]
    assert [(*list(row.values())[:8], float(row["published"])) for row in rows] == list(published())
    for row in rows:
        assert (row["verdict"] == "not run") == (row["measured"] == "") == bool(row["reason"])
    answered = [row for row in rows if row["measured_negative"] == STAND_IN.negative]
    assert len(answered) == 5
    assert all(row["indicative"] == "true" and "stand-in" in row["deviations"] for row in answered)


def test_an_untested_number_keeps_its_value_and_says_why(tmp_path):
    write(tmp_path, [STAND_IN], scores=([1, 3], [0, 2]), record={"held_out": {"accuracy": 80}})
    render(tmp_path)
    rows = [row for row in read(tmp_path / "comparison.csv") if row["measured"]]
    assert {(row["verdict"], row["counted"]) for row in rows} == {("untested", "false")}
    assert {row["measured"] for row in rows if row["metric"] == "auroc"} == {"75.0"}
    (claim,) = (row for row in read(tmp_path / "claims.csv") if row["untested"] == "1")
    assert (claim["verdict"], claim["open"], claim["votes_open"]) == ("untested", "0", "0")
    assert claim["reason"] == rows[0]["reason"]
    assert "80.00% accurate" in claim["reason"]
    assert "0 judged, 5 untested" in summary(tmp_path)
    assert "indicative" not in summary(tmp_path)


def test_a_miscopied_number_has_its_note_even_if_it_was_not_run(root):
    rows = read(root / "comparison.csv")
    notes = {row["published"]: row["note"] for row in rows if "Lee et al." in row["note"]}
    assert list(notes) == ["96.6", "87.95", "83.42"]
    for note, lees in zip(notes.values(), ("69.6", "83.42", "87.95"), strict=True):
        assert f"Lee et al. give {lees}" in note
    assert "WideResNet-40-4" in notes["96.6"]


def test_the_summary_counts_a_papers_own_method_apart(tmp_path):
    dvn = STAND_IN._replace(negative="svhn")
    write(tmp_path, [dvn], scores=([0], [1]))
    write(tmp_path, [dvn._replace(method="mahalanobis", validation="ood")], scores=([1], [0]))
    lines = {line.split("  ")[1]: line for line in summary(tmp_path).split("\n") if "  " in line}
    own, baselines = (lines[f"DVN{name}"].split()[2:8:2] for name in (" itself", "'s baselines"))
    assert (own[:2], baselines[2]) == (["0", "0"], "0")
    assert int(own[2]) > 0 < int(baselines[0])


def test_each_network_and_attack_is_listed_once(root):
    models = read(root / "models.csv")
    assert [(row["backbone"], row["network"], row["seed"]) for row in models] == [
        ("", "dvn", "0"),
        ("", "dvn", "1"),
        ("resnet34", "cross_entropy", "0"),
        ("resnet34", "cross_entropy", "1"),
        ("vgg13", "cross_entropy", "0"),
    ]
    assert (models[0]["held_out_bits_per_dimension"], models[0]["held_out_accuracy"]) == ("3.5", "")
    attacks = [(row["attack"], row["success_rate_8bit"]) for row in read(root / "attacks.csv")]
    assert attacks == [("bim", "13.0"), ("fgsm", "13.0")]


def test_a_job_costs_the_sum_of_its_cells_unless_one_has_no_time(tmp_path):
    times = {("msp", "svhn"): 1, ("msp", "bim"): 2.5, ("knn", "svhn"): 1, ("knn", "bim"): None}
    for (method, negative), seconds in times.items():
        made = measurement(STAND_IN._replace(method=method, negative=negative))
        timed = made.description.model_copy(update={"seconds": seconds})
        save_measurement(tmp_path, replace(made, description=timed))
    render(tmp_path)
    costs = [(row["name"], row["seconds"]) for row in read(tmp_path / "costs.csv")]
    assert costs == [("bim", "1.0"), ("knn", ""), ("msp", "3.5"), ("cross_entropy", "1.0")]


def test_a_folder_without_measurements_has_listings_with_their_headers(tmp_path):
    render(tmp_path)
    for name in ("metrics", "paired", "models", "attacks", "costs", "calibration"):
        (header,) = (tmp_path / f"{name}.csv").read_text().splitlines()
        assert header.count(",") >= 4
    assert (tmp_path / "costs.csv").read_text().endswith("device,threads,seconds\n")


def test_only_released_classifiers_are_held_against_lee(tmp_path):
    msp = Cell("cifar10", "densenet100", "svhn", "msp", "none")
    released = {"options": {"checkpoint": "densenet_cifar10.pth"}, "scores": ([1, 3], [0, 2])}
    clean = ACCURACY._replace(backbone="densenet100")
    write(tmp_path, [msp, ATTACK._replace(backbone="densenet100")], **released)
    write(tmp_path, [msp._replace(negative="cw")], attack={"protocol": "general"}, **released)
    for seed, accuracy in enumerate((95, 96)):
        write(tmp_path, [clean], seed, accuracy=accuracy, **released)
    write(tmp_path, [cell._replace(in_dist="cifar100") for cell in (msp, clean)])
    render(tmp_path)
    assert (tmp_path / "calibration.csv").read_text().splitlines() == [
        "quantity,classifier,negative,published,measured,difference",
        "test_accuracy,cifar10 densenet100,,95.19,95.5,0.31",
        "mean_linf_normalised,cifar10 densenet100,fgsm,0.21,0.25,0.04",
        "mean_linf_normalised,cifar10 densenet100,bim,0.22,0.25,0.03",
        "accuracy_under_attack,cifar10 densenet100,fgsm,20.04,5.0,-15.04",
        "accuracy_under_attack,cifar10 densenet100,bim,0.0,5.0,5.0",
        "msp_tnr_at_tpr95,cifar10 densenet100,svhn,40.2,50.0,9.8",
        "msp_auroc,cifar10 densenet100,svhn,89.9,75.0,-14.9",
        "msp_detection_accuracy,cifar10 densenet100,svhn,83.2,75.0,-8.2",
    ]


def test_the_summary_shows_added_methods_and_ablations_that_were_asked_for(tmp_path):
    methods = ("energy", "react", "my_detector", "dvn_gaussian_prior", "dvn_bernoulli")
    write(tmp_path, [STAND_IN._replace(method=name) for name in methods], scores=([1], [0]))
    text = summary(tmp_path, asked=["dvn_bernoulli"])
    assert [name for name in methods if f"  {name} " not in text] == ["dvn_gaussian_prior"]


def test_the_summary_has_aurocs_verdicts_and_the_folder(root):
    text = summary(root)
    assert "75.0 [a]" in text
    assert "[a] Stand-in set" in text
    assert "7 judged, 0 untested, 859 not run" in text
    assert str(root) in text
    assert "all_positives" not in text
