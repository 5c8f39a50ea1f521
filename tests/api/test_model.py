import pytest
import torch
import torchvision
from torch import nn

import own_files
from oodrepro import UserError
from oodrepro.adapters.own import OwnFunction
from oodrepro.adapters.tapped import TappedModel
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape

SHAPE = Shape(16, 16)


def tapped(source, columns=(0, 1, 2, 3), shape=SHAPE):
    return TappedModel(OwnFunction(source), shape, Classes(list(map(str, columns))))


@pytest.mark.parametrize("form", ["module", "any batch", "batch of 3", "softmax", "function"])
def test_every_form_gives_the_models_own_layers(form, exported, tmp_path):
    model, images = own_files.trained_model(), torch.rand(5, 3, 16, 16)
    code = "import own_files\ndef logits(x):\n    return own_files.trained_model()(x)\n"
    (tmp_path / "code.py").write_text(code)
    source = {
        "module": lambda: model,
        "any batch": lambda: exported,
        "batch of 3": lambda: own_files.export(model, tmp_path / "m.pt2", batch=3),
        "softmax": lambda: nn.Sequential(model, nn.Softmax(1)),
        "function": lambda: f"{tmp_path / 'code.py'}:logits",
    }[form]()
    ours = tapped(source)
    expected = [model[:2](images), model[:6](images), model[:9](images)[:, :, None, None]]
    torch.testing.assert_close(list(ours.stages(images)), expected)
    torch.testing.assert_close(ours(images[:1]), model(images[:1]))
    images.requires_grad_()
    gradients = (torch.autograd.grad(m(images)[:, 0].sum(), images) for m in (ours, model))
    torch.testing.assert_close(*gradients)


def test_a_resnet_has_its_usual_stages_and_may_lend_only_some_outputs():
    model, images = torchvision.models.resnet18(), torch.rand(2, 3, 64, 64)
    ours = tapped(model, [7, 900], Shape(64, 64))
    assert [stage.shape[1] for stage in ours.stages(images)] == [64, 64, 128, 256, 512]
    assert model.training, "the caller's model is left as it was"
    torch.testing.assert_close(ours(images), model.eval()(images)[:, [7, 900]])


def test_a_model_without_a_last_linear_layer_is_read_by_its_logits():
    model, images = nn.Sequential(nn.Conv2d(3, 4, 16), nn.Flatten()), torch.rand(2, 3, 16, 16)
    torch.testing.assert_close(tapped(model)(images), model(images))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.pt2", "absent.pt2 does not exist"),
        ("no_such_module:load", "Cannot import no_such_module"),
        ("own_files:trained_modle", "Did you mean 'trained_model'"),
        ("own_files:NAMES", "not a function"),
        (nn.Conv2d(1, 4, 3), "fails on images of 2 x 3 x 16 x 16"),
        (nn.Conv2d(3, 4, 3), "N x classes"),
    ],
)
def test_a_faulty_model_is_named(source, message):
    with pytest.raises(UserError, match=message):
        tapped(source)


def test_a_model_exported_while_training_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"Call eval\(\)"):
        tapped(own_files.export(own_files.untrained_model(), tmp_path / "m.pt2"))


def test_a_state_dict_is_no_export(tmp_path):
    torch.save(own_files.trained_model().state_dict(), tmp_path / "weights.pt")
    with pytest.raises(UserError, match=r"Save the model with torch\.export\.save"):
        tapped(tmp_path / "weights.pt")
