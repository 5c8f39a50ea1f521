"""The variational Dirichlet framework.

Figures 5-7 name no metric, so FPR at 95% TPR, detection error and AUROC are all drawn.
"""

from oodrepro.papers.dirichlet.claims import CLAIMS
from oodrepro.papers.dirichlet.figures import FIGURES
from oodrepro.papers.dirichlet.tables import READINGS_TABLE, TABLES
from oodrepro.papers.paper import Paper
from oodrepro.papers.published import read_published

PAPER = Paper(
    "Dirichlet",
    method="dirichlet",
    numbers=read_published(__name__),
    tables=(*TABLES.values(), READINGS_TABLE),
    figures=tuple(FIGURES.values()),
    claims=CLAIMS,
    full_title="A Variational Dirichlet Framework for Out-of-Distribution Detection",
    authors="anonymous version under review",
)
