"""DVN with a class-conditional gated PixelCNN in place of its VAE.

Its output is a mixture of logistics, which can score unrounded adversarial pixels.
"""

from torch import Tensor

from oodrepro.config.dvn import PixelCnnNetwork
from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.backbone import scaled
from oodrepro.networks.pixelcnn import PARAMETERS_PER_COMPONENT, PixelCnn, log_probability
from oodrepro.training.likelihood import LikelihoodVerifier

_CHANNELS = 128


class PixelCnnVerifier(LikelihoodVerifier):
    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        options = PixelCnnNetwork(**spec.options)
        outputs = options.mixtures * PARAMETERS_PER_COMPONENT
        channels = scaled(_CHANNELS, spec.recipe.width)
        self.network = PixelCnn(classes, options.layers, channels, outputs)

    def log_probability(self, images: Tensor, labels: Tensor) -> Tensor:
        x = 2 * images - 1
        per_pixel = log_probability(x, self.network(x, labels).float())
        return per_pixel.double().sum(dim=(1, 2))
