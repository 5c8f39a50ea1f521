"""`oodrepro info`."""

import oodrepro
from oodrepro.cli.options import GuardOrExport
from oodrepro.core.spelling import plain


def info(verifier: GuardOrExport) -> None:
    """Print what a guard or an exported file is and holds. It needs no model and no encoder."""
    facts = oodrepro.info(verifier)
    for subject, fact in facts.items():
        print(f"{subject:{max(map(len, facts))}}  {plain(fact)}")
