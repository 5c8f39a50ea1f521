"""pytorch-ood's detectors by name. Nothing here imports that library."""

PACKAGE = "pytorch_ood"
ADDRESS = f"{PACKAGE}.detector:"

# They read logits or the last hidden layer, and so cost no further pass through the model.
WITHOUT_A_PASS = (
    *("ASH", "DICE", "EnergyBased", "Entropy", "fDBD", "GEN", "GMM", "KLMatching", "KNN", "LTS"),
    *("Mahalanobis", "MaxLogit", "MaxSoftmax", "NCI", "NNGuide", "OpenMax", "PNML", "ReAct"),
    *("RMD", "SCALE", "SHE", "TemperatureScaling", "ViM", "VRA"),
)
WITH_A_PASS = ("GradNorm", "GradUncertainty", "MahalanobisODIN", "ODIN", "RankFeat")
_LAYERS = "it takes the model's layers one by one, and a classifier here shows only their outputs"
REFUSED = {
    "Gram": f"{_LAYERS}. Use gram",
    "MultiMahalanobis": f"{_LAYERS}. Use mahalanobis",
    "NACUE": _LAYERS,
    "MCD": "it needs a model that draws dropout, and a classifier here is frozen",
    "MCM": "it needs a model of images and text",
    "WeightedEBO": "it needs weights that were learned together with the model",
}
# By definition these learn from good images that the classifier never trained on.
FITTED_ON_VALIDATION = (f"{ADDRESS}KLMatching", f"{ADDRESS}TemperatureScaling")
# Values to search where the library's default is no choice. NCI's alpha of 0 drops a term, and
# these four are the ones that OpenOOD searches.
SEARCHED = {f"{ADDRESS}NCI": {"alpha": [0.0001, 0.001, 0.01, 0.1]}}
# The rows that the leaderboard takes from it. The others repeat one of our own.
ON_THE_LEADERBOARD = (
    *("DICE", "Entropy", "fDBD", "GEN", "GMM", "KLMatching", "LTS", "NCI", "NNGuide", "OpenMax"),
    *("PNML", "SCALE", "SHE", "TemperatureScaling", "VRA"),
)


def method_name(title: str) -> str:
    return f"{PACKAGE}_{title.lower()}"


# Each class's name, by that of its method.
LIBRARY = {method_name(title): title for title in (*WITHOUT_A_PASS, *WITH_A_PASS)}
