"""`oodrepro info`."""

import oodrepro
from oodrepro.cli.options import GuardOrExport
from oodrepro.core.spelling import plain


def info(verifier: GuardOrExport) -> None:
    """Describe a guard or an exported ONNX file.

    This prints its detector, its classes, the share of images that it accepts, what it needs in
    order to run, and whether it holds any of your images. It loads no model and no encoder.
    """
    facts = oodrepro.info(verifier)
    for subject, fact in facts.items():
        print(f"{subject:{max(map(len, facts))}}  {plain(fact)}")
