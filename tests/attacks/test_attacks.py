"""The four attacks, and each trap of torchattacks: first that it exists, then that we avoid it."""

import copy

import pytest
import torch
import torchattacks
from torch import nn

import toys
from oodrepro.attacks.deepfool import BatchedDeepFool
from oodrepro.attacks.generate import run_attack
from oodrepro.compute.runtime import as_input
from oodrepro.config.attacks import Bim, CarliniWagner, DeepFool, Fgsm
from oodrepro.core.errors import UserError
from oodrepro.measure.attacks import noisy_twins, summarise

STRONG_CW = CarliniWagner(c=10, steps=30, learning_rate=0.05)
# Black pixels clip each step, so the default overshoot stops on the boundary, in a tie.
STRONG_DEEPFOOL = DeepFool(overshoot=0.5)


class Rescaled(nn.Module):
    """The same predictions from other logits."""

    def __init__(self, model, scale=1, shift=0):
        super().__init__()
        self.model, self.scale, self.shift = model, scale, shift

    def forward(self, images):
        return self.model(images) * self.scale + self.shift


@pytest.fixture
def model():
    return copy.deepcopy(toys.trained("cross_entropy"))


@pytest.fixture
def batch(model):
    images, labels = toys.head(toys.digits("test"), 12)
    correct = model(as_input(images)).argmax(1) == labels
    return as_input(images[correct]), labels[correct]


def fooled(model, images, labels):
    return model(images).argmax(1) != labels


def test_the_pinned_torchattacks_is_installed():
    assert torchattacks.__version__ == "3.5.1"


@pytest.mark.parametrize(
    "settings", [Fgsm(step=0.2), Bim(step=0.05), STRONG_DEEPFOOL, STRONG_CW], ids=repr
)
def test_an_attack_fools_the_classifier_even_under_no_grad_with_int32_labels(
    settings, model, batch
):
    images, labels = batch
    with torch.no_grad():
        result = run_attack(settings, model.train().requires_grad_(), images, labels.int())
    assert result.fooled.float().mean() > 0.5
    assert torch.equal(result.fooled, fooled(model, result.attempts, labels))
    rounded = (result.attempts * 255).round() / 255
    assert torch.equal(result.fooled_at_8_bits, fooled(model, rounded, labels))
    assert result.attempts.dtype == torch.float32
    assert 0 <= result.attempts.min() <= result.attempts.max() <= 1
    assert not any(module.training for module in model.modules())
    assert not any(parameter.requires_grad for parameter in model.parameters())


@pytest.mark.parametrize(
    ("settings", "plain"),
    [
        (Fgsm(), lambda model: torchattacks.FGSM(model, 0.05)),
        (Bim(), lambda model: torchattacks.BIM(model, 0.05, 0.01, 5)),
    ],
)
def test_the_guard_leaves_sign_attacks_as_they_are(settings, plain, model, batch):
    gentle = Rescaled(model, scale=0.3).eval()
    ours = run_attack(settings, gentle, *batch).attempts
    assert (ours == plain(gentle)(*batch)).float().mean() > 0.995
    assert (ours - batch[0]).abs().max() == pytest.approx(0.05, abs=1e-6)


def test_only_correctly_classified_images_are_attacked(model, batch):
    images, labels = batch
    labels[:3] = (labels[:3] + 1) % 10
    assert torch.equal(run_attack(Fgsm(), model, images, labels).clean, images[3:])
    with pytest.raises(UserError, match="no image right"):
        run_attack(Fgsm(), model, images[:3], labels[:3])


def test_normalised_images_are_refused(model, batch):
    with pytest.raises(UserError, match=r"\[0, 1\]"):
        run_attack(Fgsm(), model, 4 * batch[0] - 2, batch[1])


def test_fgsm_moves_images_of_an_overconfident_classifier(model, batch):
    certain = Rescaled(model, scale=1e4).eval()
    assert torch.equal(torchattacks.FGSM(certain, 0.2)(*batch), batch[0])
    assert run_attack(Fgsm(step=0.2), certain, *batch).fooled.float().mean() > 0.5


def test_cw_is_blind_to_a_shift_of_all_logits(model, batch):
    negative = Rescaled(model, shift=-50).eval()
    unguarded = torchattacks.CW(negative, c=10, steps=30, lr=0.05)(*batch)
    assert not fooled(model, unguarded, batch[1]).any()
    assert run_attack(STRONG_CW, negative, *batch).fooled.float().mean() > 0.5


@pytest.mark.parametrize("label", [0, 1])
def test_cw_fools_either_of_two_classes(label):
    """One logit is constant, as a binary classifier's is, so only the other can move."""
    model = nn.Sequential(nn.Flatten(), nn.Linear(12, 2))
    model[1].load_state_dict(
        {"weight": torch.tensor([[0.0], [2.0]]).expand(2, 12), "bias": torch.tensor([0.0, -12])}
    )
    images = torch.full((4, 3, 2, 2), 0.45 + 0.1 * label)
    assert run_attack(STRONG_CW, model, images, torch.full((4,), label)).fooled.all()


def test_cw_on_more_classes_gives_the_pixels_of_torchattacks_on_shifted_logits(model, batch):
    class Shifted(nn.Sequential):
        def forward(self, images):
            logits = super().forward(images)
            return logits - logits.detach().amin(1, keepdim=True)

    ours = run_attack(STRONG_CW, model, *batch)
    theirs = torchattacks.CW(Shifted(model).eval(), c=10, steps=30, lr=0.05)
    clean = as_input(ours.clean)
    assert torch.equal(ours.attempts, theirs(clean, model(clean).argmax(1)))


def test_a_failed_cw_returns_the_clean_image_and_is_no_success(model, batch):
    result = run_attack(CarliniWagner(steps=1), model, *batch)
    assert torch.equal(result.attempts, batch[0])
    assert not result.fooled.any()


def test_cw_runs_in_batches_of_the_configured_size(model, batch):
    sizes = set()
    model.register_forward_pre_hook(
        lambda _, x: sizes.add(len(x[0])) if x[0].requires_grad else None
    )
    run_attack(CarliniWagner(steps=1, batch_size=4), model, batch[0][:8], batch[1][:8])
    assert sizes == {4}


def test_batched_deepfool_gives_the_pixels_of_torchattacks(model, batch):
    model, images, labels = model.double(), batch[0][:4].double(), batch[1][:4].clone()
    labels[0] = (labels[0] + 1) % 10
    ours = BatchedDeepFool(model, steps=4)(images, labels)
    theirs = torchattacks.DeepFool(model, steps=4)(images, labels)
    assert (ours != images).flatten(1).any(1).tolist() == [False, True, True, True]
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-12)


def test_deepfool_leaves_an_image_on_the_boundary_after_one_step():
    model, passes = nn.Sequential(nn.Flatten(), nn.Linear(48, 3, bias=False)).eval(), []
    images, labels = torch.zeros(1, 3, 4, 4), torch.tensor([0])
    theirs = torchattacks.DeepFool(model, steps=5)(images, labels)
    model.register_forward_hook(lambda *_: passes.append(1))
    assert torch.equal(BatchedDeepFool(model, steps=5)(images, labels), theirs)
    assert len(passes) == 2


@pytest.mark.parametrize("classes", [37, 100])
def test_copies_that_share_many_classes_give_the_pixels_of_torchattacks(classes):
    model = nn.Sequential(nn.Flatten(), nn.Linear(48, 32), nn.Tanh(), nn.Linear(32, classes))
    model, images = model.double().eval(), torch.rand(12, 3, 4, 4).double()
    labels = model(images).argmax(1)
    # Only three are left to attack, so that there is room for copies.
    labels[3:] = (labels[3:] + 1) % classes
    ours = BatchedDeepFool(model, steps=5)(images, labels)
    assert (ours != images).flatten(1).any(1).sum() == 3
    theirs = torchattacks.DeepFool(model, steps=5)(images, labels)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("batched", [True, False])
def test_a_zero_gradient_is_a_failure_and_no_nan(batched, batch):
    constant = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 3))
    nn.init.zeros_(constant[1].weight)
    constant[1].bias.data = torch.tensor([0.0, 1.0, 0.0])
    images, labels = batch[0][:2], torch.tensor([1, 1])
    assert torchattacks.DeepFool(constant, steps=2)(images, labels).isnan().any()
    result = run_attack(DeepFool(steps=2, batched=batched), constant, images, labels)
    assert torch.equal(result.attempts, images)
    assert not result.fooled.any()


def test_twins_and_sizes_follow_the_successful_perturbations(model, batch):
    grey = torch.full((4, 3, 32, 32), 0.5)
    attempts = grey + torch.tensor([0.02, 0.02, 0.02, 0.4]).view(4, 1, 1, 1)
    success = torch.tensor([True, True, True, False])
    result = run_attack(Fgsm(), model, *batch)._make([grey, attempts, success, ~success])
    assert (noisy_twins(result, torch.Generator()) - grey).std() == pytest.approx(0.02, rel=0.03)
    assert summarise(result) == pytest.approx(
        {"attacked": 4, "success_rate": 75, "success_rate_8bit": 25}
        | {"mean_l2": 0.02 * 3072**0.5, "mean_linf": 0.02},
        rel=1e-4,
    )
