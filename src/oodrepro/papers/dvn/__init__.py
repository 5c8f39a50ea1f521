"""Deep Verifier Networks.

Table 4's "ODIN/SUF" errors are those of ODIN's unmodified checkpoints, so ours are shown with and
without ODIN's input perturbation. Figure 4's Tiny-ImageNet is resized to 32x32. Table 8 does not
say which COCO and LSUN images it uses: we take val2017, and any full-size scenes.
"""

from oodrepro.papers.dvn.claims import CLAIMS
from oodrepro.papers.dvn.design import further_cells
from oodrepro.papers.dvn.doubts import caveat, doubt, miscopy
from oodrepro.papers.dvn.figures import FIGURES, LENGTHS_FIGURE
from oodrepro.papers.dvn.readings import ABLATIONS_TABLE, READINGS_TABLE, SAME_IMAGES
from oodrepro.papers.dvn.tables import TABLES
from oodrepro.papers.paper import Paper
from oodrepro.papers.published import read_published

PAPER = Paper(
    "DVN",
    method="dvn",
    numbers=read_published(__name__),
    tables=(*TABLES.values(), SAME_IMAGES, READINGS_TABLE, ABLATIONS_TABLE),
    figures=(*FIGURES.values(), LENGTHS_FIGURE),
    claims=CLAIMS,
    further_cells=further_cells,
    miscopy=miscopy,
    doubt=doubt,
    caveat=caveat,
    full_title=(
        "Deep Verifier Networks: Verification of Deep Discriminative Models "
        "with Deep Generative Models"
    ),
    authors="Che et al., AAAI 2021",
)
