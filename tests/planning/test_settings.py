import pytest
import yaml

import toys
from oodrepro.config.load import with_folders_as_typed
from oodrepro.config.settings import Settings
from oodrepro.core.errors import UserError
from runs import planned


@pytest.mark.parametrize("preset", ["demo", "quick", "standard", "paper"])
def test_every_preset_is_valid(preset):
    assert toys.settings(preset=preset).toy_data == (preset == "demo")


def test_config_yaml_repeats_the_defaults():
    config = yaml.safe_load((toys.REPOSITORY / "config.yaml").read_text())
    assert Settings(**config) == Settings()


def test_a_nested_key_overrides_the_preset_and_keeps_its_siblings():
    recipe = toys.settings(
        preset="quick", classifiers={"resnet34": {"epochs": "9"}}
    ).classifiers.resnet34
    assert (recipe.epochs, recipe.width, recipe.weight_decay) == (9, 0.25, 5e-4)


def test_text_from_the_command_line_gets_its_type():
    settings = toys.settings(
        offline="false",
        seeds=3,
        methods="msp, dvn",
        splits={"test": "null"},
        dvn={"recipe": {"learning_rate": "5e-4"}},
    )
    assert (settings.offline, settings.seeds, settings.methods) == (False, (3,), ("msp", "dvn"))
    assert (settings.splits.test, settings.dvn.recipe.learning_rate) == (None, 5e-4)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"preset": "qiuck"}, "Did you mean 'quick'"),
        ({"data_dri": "x"}, "Did you mean 'data_dir'"),
        ({"dvn": {"recipe": {"epoch": 1}}}, "Did you mean 'dvn.recipe.epochs'"),
        ({"dvn": {"samples": 1}}, "Did you mean 'dvn.score.samples'"),
        ({"classifiers": {"resnet43": {}}}, "Did you mean 'classifiers.resnet34'"),
        ({"dvn": {"network": {"likelihood": "bernouli"}}}, "Did you mean 'bernoulli'"),
        ({"datasets": ["CIFAR-10"]}, "Did you mean 'cifar10'"),
        ({"backbones": ["densenet"]}, "Did you mean 'densenet100'"),
        ({"methods": ["mahalanobi"]}, "Did you mean 'mahalanobis'"),
        ({"negatives": ["deep_fool"]}, "Did you mean 'deepfool'"),
        ({"dvn": {"recipe": {"epochs": 0}}}, "'dvn.recipe.epochs' is 0: .* greater than 0"),
        ({"lid": {"references": 5}}, "must not exceed references"),
        ({"backbones": ["vgg13"], "methods": ["dvn"]}, "No cell"),
    ],
)
def test_a_mistake_is_refused_with_its_mend(config, message, tmp_path):
    with pytest.raises(UserError, match=message):
        planned(toys.settings(results_dir=tmp_path, **config))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("key", ["results_dir", "data_dir"])
@pytest.mark.parametrize(
    ("text", "parsed"), [("2027_01", 202701), ("1.10", 1.1), ("007", 7), ("true", True)]
)
def test_a_folder_keeps_the_name_that_was_typed(key, text, parsed):
    config = with_folders_as_typed({key: parsed}, ["--config", f"{key}={text}"])
    assert str(getattr(toys.settings(**config), key)) == text
    with pytest.raises(UserError, match=f"'{key}' is .*in quotes"):
        toys.settings(**{key: parsed})


@pytest.mark.parametrize("folder", [None, "", " ", "runs/{name}"])
def test_a_folder_with_no_usable_name_is_refused(folder):
    with pytest.raises(UserError, match="'results_dir' is"):
        toys.settings(results_dir=folder)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"detectors": {"msp": "a:B"}}, "'msp' is already a method"),
        ({"detectors": {"My Own": "a:B"}}, "lower-case letters"),
        ({"detectors": {"mine": {"code": "a:B", "setings": {}}}}, "mine.settings'"),
        ({"detectors": {"mine": "absent.py:B"}}, "absent.py does not exist"),
        ({"negatives": {"mine": "absent"}}, "own.negatives.mine is absent"),
        ({"classifiers": {"mine": {"model": "a:b", "trained_on": "cifar"}}}, "mean 'cifar10'"),
    ],
)
def test_a_faulty_addition_is_named(tmp_path, own, message):
    with pytest.raises(UserError, match=message):
        planned(toys.settings(results_dir=tmp_path, own=own))
