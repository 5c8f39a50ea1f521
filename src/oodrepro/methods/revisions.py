"""How often each piece of our own mathematics has been corrected.

Raise a number when a change moves its results. The measurements, weights and attacks that rest on
it are then stale. `tests/test_revisions.py` fails until that is done.
"""

from oodrepro.core.cells import ADAPTIVE
from oodrepro.methods.library import ADDRESS

# By a detector's or an objective's `module:Class`, or by an attack's name. The others are at 0.
# `restarted_pgd` stands for every adaptive attack.
REVISIONS: dict[str, int] = {
    ADAPTIVE: 1,
    f"{ADDRESS}Entropy": 1,
    f"{ADDRESS}GEN": 1,
    f"{ADDRESS}GradNorm": 1,
    f"{ADDRESS}GradUncertainty": 1,
    f"{ADDRESS}KLMatching": 1,
    f"{ADDRESS}MaxSoftmax": 1,
    f"{ADDRESS}OpenMax": 1,
    f"{ADDRESS}TemperatureScaling": 1,
}
