import pytest

from oodrepro.config.checkpoints import THIRD_PARTY_COPIES
from oodrepro.core.cells import CAPTIONER, Cell
from oodrepro.data.catalogue import COPIED_SETS
from oodrepro.evaluation.deviations import GUESSED, OPEN_RECIPE, deviations
from synthetic import provenance

DVN = Cell("cifar10", "resnet34", "svhn", "dvn", "none")
ODIN = DVN._replace(method="odin", validation="ood")
BIM = DVN._replace(negative="bim_all_positives")
CAPTIONS = Cell("cub200", CAPTIONER, "coco", "dvn", "none")
DIRICHLET = Cell("svhn", "vgg13", "isun", "dirichlet", "none")
CONFIDENCE = {"name": "learned_confidence"}
GENERAL = {"protocol": "general"}


def found(cell, **changes):
    stored = cell._replace(negative=cell.negative.removesuffix("_all_positives"))
    every = deviations(cell, provenance(stored, **changes))
    return tuple(each for each in every if each.kind not in (OPEN_RECIPE, GUESSED))


@pytest.mark.parametrize(
    ("cell", "changes"),
    [
        (DVN, {"settings": {"samples": 100, "prior": "aggregate", "keep": 0.9}}),
        (DVN, {"splits": {"validation": 400, "test": 30_000, "train": None}}),
        (DVN, {"verifier_options": {"a_future_key": 1}}),
        (BIM, {"attack": {"images": 9000}}),
        (DVN._replace(method="dvn_gaussian_prior"), {"settings": {"prior": "gaussian"}}),
        (ODIN._replace(method="kd_pu"), {"settings": {"bandwidths": [0.1, 0.25, 0.5, 0.75, 1]}}),
        (ODIN._replace(backbone="vgg13"), {"settings": GENERAL}),
        (DVN._replace(method="mine"), {"settings": {"samples": 3}}),
        (CAPTIONS, {"verifier_options": {"latent": 100}}),
        (DIRICHLET, {"recipe": {"flip": False, "cutout": 0}}),
        (DIRICHLET, {"record": CONFIDENCE, "recipe": {"cutout": 20, "cutout_share": 0.5}}),
        (DVN, {"verifier_recipe": {"epochs": 6, "width": 0.25}}),
        (DIRICHLET._replace(method="dirichlet_eta_10"), {"options": {"eta": 10}}),
        (DIRICHLET._replace(method="dirichlet_released"), {"settings": {"step": 0.00125}}),
        (DIRICHLET._replace(method="semantic"), {"options": {"word_vectors": ["glove.txt"]}}),
    ],
)
def test_a_faithful_run_has_none(cell, changes):
    assert found(cell, **changes) == ()


@pytest.mark.parametrize(
    ("cell", "changes", "text"),
    [
        (DVN._replace(negative="tinyimagenet_rebuilt"), {}, "stand-in set: Tiny-ImageNet (reb"),
        (DVN, {"counts": {"svhn/test": 10_000}}, "partial set: 10,000 of the 26,032 test"),
        (DVN, {"counts": {"cifar10/train": 5000}}, "partial set: 5,000 of the 50,000 training"),
        (CAPTIONS, {"counts": {"cub200/all": 2850}}, "partial set: 2,850 of the 11,788 images"),
        (DVN, {"splits": {"train": 1000}}, "smaller training set: 1,000"),
        (DVN, {"splits": {"test": 2000}}, "smaller test sample: at most 2,000"),
        (ODIN, {"splits": {"validation": 400}}, "smaller validation set: 400"),
        (BIM, {"attack": {"images": 500}}, "smaller attack sample: made from at most 500"),
        (BIM, {"attack": GENERAL}, "other attack implementation: bim"),
        (ODIN, {"settings": GENERAL}, "other protocol: odin"),
        (BIM._replace(backbone="vgg13"), {"attack": GENERAL | {"steps": 2}}, "different attack: "),
        (DVN, {"recipe": {"width": 0.25}}, "narrower network: ResNet-34 at width 0.25"),
        (DVN, {"recipe": {"epochs": 6}}, "shorter schedule: ResNet-34 for 6 epochs"),
        (
            DIRICHLET,
            {"record": CONFIDENCE, "recipe": {"cutout": 20}},
            "different training settings: VGG13 with cutout_share 1 (default 0.5)",
        ),
        (
            DVN,
            {"recipe": {"schedule": "one_cycle"}},
            "different training settings: ResNet-34 with sch",
        ),
        (DVN, {"recipe": {"flip": False}}, "different training settings: ResNet-34 with flip"),
        (
            DIRICHLET,
            {"recipe": {"cutout": 16}},
            "different training settings: VGG13 with cutout 16",
        ),
        (
            DIRICHLET,
            {"record": CONFIDENCE, "recipe": {"cutout": 8, "cutout_share": 0.5}},
            "different training settings: VGG13 with cutout 8 (default 20)",
        ),
        (DVN, {"settings": {"samples": 6}}, "fewer importance samples: 6 (default 100)"),
        (ODIN, {"settings": {"temperatures": [1.0]}}, "different settings: odin with temp"),
        (DIRICHLET, {"options": {"eta": 1}}, "different network: dirichlet with eta 1"),
        (DVN, {"verifier_options": {"prior_recipe": {"epochs": 1}}}, "different network: dvn"),
        (DIRICHLET._replace(method="semantic"), {"options": {"word_vectors": []}}, "other word"),
        (
            DVN._replace(negative="cw_all_positives"),
            {"attack": GENERAL},
            "other attack implementation: cw",
        ),
        (Cell("digits", "vgg13", "", "cross_entropy", ""), {}, "toy data"),
    ],
)
def test_each_departure_is_named_and_material_unless_it_is_sampling(cell, changes, text):
    (deviation,) = found(cell, **changes)
    assert deviation.text.startswith(text)
    assert deviation.material != (" test " in text + " " or "attack sample" in text)


def test_the_copies_of_odins_sets_are_stated_and_explain_nothing():
    made = provenance(cell := ODIN._replace(negative="lsun_resize"))
    made.data[1] = made.data[1].model_copy(update={"fingerprint": COPIED_SETS["lsun_resize"]})
    assert [(d.kind, d.material) for d in deviations(cell, made)] == [
        ("third-party copy of a set", False)
    ]


def test_lees_filter_is_stated_but_is_a_reading_of_the_paper():
    (deviation,) = found(DVN._replace(negative="bim"))
    assert (deviation.kind, deviation.material) == ("filtered positives", False)


def test_a_copy_of_a_released_classifier_is_stated():
    def released(sha256):
        return found(ODIN, record={"recipe": {}, "options": {"checkpoint": "a", "sha256": sha256}})

    assert [deviation.kind for deviation in released(THIRD_PARTY_COPIES[0])] == [
        "third-party copy of a checkpoint"
    ]
    assert released("another") == ()
