"""One record for each method. Every list of methods derives from these, in this order."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from oodrepro.config import lee, pretrained_verifier
from oodrepro.config.feature_verifier import BLACK_BOX_EVIDENCE, EVIDENCE
from oodrepro.config.settings import Settings
from oodrepro.core.cells import CAPTIONER, Cell
from oodrepro.methods.library import ADDRESS, LIBRARY, SEARCHED
from oodrepro.methods.method import Method, Need, Purpose
from oodrepro.methods.networks import ETAS, LENGTHS, OTHER_PRIORS, PLAIN, Options, options

LABEL, LOGITS, STAGES, GRADIENT, HEAD, TRUE_LOGITS, SOFTMAX = Need
READINGS = "dvn_readings"
LENGTH_SERIES = "dvn_lengths"

_OTHER_SMOOTHINGS = ("identity", "sqrt", "cbrt", "square", "sigmoid", "softsign")
_NEEDS_OF_EVIDENCE = {"activations": STAGES, "stability": LOGITS, "confidence": LOGITS}
_OOD_OR_FGSM, _FGSM = ("ood", "adversarial"), ("adversarial",)

_on_softmax = partial(Method, group="softmax")
_on_features = partial(Method, group="features")


def _variant(base: Method, suffix: str, title: str, **changes: Any) -> Method:
    fields: dict[str, Any] = {"purpose": Purpose.ABLATION, "variant_of": base.name} | changes
    return replace(base, name=f"{base.name}_{suffix}", title=title, **fields)


def _weighing(evidence: Iterable[str]) -> dict[str, Any]:
    kinds = list(evidence)
    return {
        "needs": {LABEL, *(_NEEDS_OF_EVIDENCE.get(kind, LABEL) for kind in kinds)},
        "settings": lambda s: options(s.feature_verifier.score) | {"evidence": kinds},
    }


_FEATURE_VERIFIER = Method(
    "feature_verifier",
    "Feature verifier (ours)",
    "feature_verifier:FeatureVerifier",
    verifier="encoders",
    group="feature_verifier",
    caveat="rejects good images with faint noise, and most JPEG copies, unless it was fitted on "
    "such. pretrained_verifier_blackbox tolerates both.",
    learns_from_held_out=True,
    lives_on_classes=True,
    **_weighing(EVIDENCE),
)
_DVN = Method("dvn", "DVN", "dvn:Dvn", {LABEL}, lambda s: options(s.dvn.score), verifier="dvn")
_DIRICHLET = Method(
    "dirichlet",
    "Dirichlet",
    "dirichlet:DirichletEntropy",
    {LOGITS, GRADIENT},
    lambda s: options(s.dirichlet.score),
    classifier="dirichlet",
    group="dirichlet",
)


def _evidence(suffix: str, title: str, evidence: Iterable[str], **changes: Any) -> Method:
    return _variant(_FEATURE_VERIFIER, suffix, title, **_weighing(evidence), **changes)


def _on_encoder(name: str, title: str, detector: str, **fields: Any) -> Method:
    return Method(
        f"pretrained_{name}",
        f"{title} (outside data)",
        detector,
        variant_of=None if name == "verifier" else "pretrained_verifier",
        group="pretrained",
        **fields,
    )


def _encoder_options(settings: Settings) -> Options:
    return settings.pretrained().model_dump(exclude={"attack"})


def _pretrained(name: str, title: str, weights: Mapping[str, float], caution: str = "") -> Method:
    return _on_encoder(
        name,
        title,
        "pretrained_verifier:PretrainedVerifier",
        needs=_weighing(weights)["needs"],
        settings=lambda s: _encoder_options(s) | {"weights": dict(weights)},
        purpose=Purpose.PRETRAINED,
        caution=caution,
        lives_on_classes=True,
    )


def _encoder_control(name: str, title: str, detector: str) -> Method:
    return _on_encoder(
        name,
        f"{title} on its features",
        f"pretrained_controls:{detector}",
        needs=set(),
        settings=_encoder_options,
        purpose=Purpose.ABLATION,
    )


def _retrained_dvn(suffix: str, title: str, **changes: Any) -> Method:
    return _variant(_DVN, suffix, title, verifier=f"dvn_{suffix}", **changes)


def _exact_dvn(suffix: str, title: str) -> Method:
    return _retrained_dvn(
        suffix,
        title,
        detector="dvn:ExactLikelihood",
        settings=lambda s: {"keep": s.dvn.score.keep},
        purpose=Purpose.COMPARED,
    )


def _reading(suffix: str, title: str, detector: str = "", network: str = "") -> Method:
    return _variant(
        _DVN,
        f"reading_{suffix}",
        title,
        detector=f"dvn_readings:{detector}" if detector else _DVN.detector,
        verifier=f"dvn_reading_{network or suffix}",
        group=READINGS,
        is_reading=True,
    )


def _rescored_dirichlet(suffix: str, title: str, **score: Any) -> Method:
    return _variant(
        _DIRICHLET, suffix, title, settings=lambda s: options(s.dirichlet.score, **score)
    )


def _retrained_dirichlet(suffix: str, title: str, **changes: Any) -> Method:
    network = f"dirichlet_{suffix}"
    return _variant(_DIRICHLET, suffix, title, classifier=network, group=network, **changes)


_RECORDS = (
    _FEATURE_VERIFIER,
    _evidence(
        "blackbox",
        "Feature verifier, black box (ours)",
        BLACK_BOX_EVIDENCE,
        purpose=Purpose.COMPARED,
    ),
    *(_evidence(f"only_{kind}", f"{kind.capitalize()} alone", [kind]) for kind in EVIDENCE),
    *(
        _evidence(f"without_{kind}", f"Without {kind}", (k for k in EVIDENCE if k != kind))
        for kind in EVIDENCE
    ),
    _pretrained("verifier", "Pretrained verifier", pretrained_verifier.WITH_CLASSIFIER),
    _pretrained(
        "verifier_blackbox", "Pretrained verifier, labels only", pretrained_verifier.BLACK_BOX
    ),
    _pretrained(
        "verifier_strict",
        "Pretrained verifier with spectrum",
        pretrained_verifier.STRICT,
        "also rejects most JPEG copies of good images",
    ),
    _encoder_control("mahalanobis", "Mahalanobis", "EncoderMahalanobis"),
    _encoder_control("knn", "KNN", "EncoderNeighbours"),
    _on_softmax("msp", "MSP", "msp:MaximumSoftmax", {LOGITS, SOFTMAX}),
    _on_softmax("energy", "Energy", "energy:Energy", {TRUE_LOGITS}),
    _on_softmax("max_logit", "Maximum logit", "max_logit:MaximumLogit", {TRUE_LOGITS}),
    Method(
        "odin",
        "ODIN",
        "odin:Odin",
        {LOGITS, GRADIENT, SOFTMAX},
        lambda s: options(s.odin),
        validations=_OOD_OR_FGSM,
        under_lee="lee:LeeOdin",
    ),
    _on_features("knn", "KNN", "knn:NearestNeighbours", {STAGES}, lambda s: options(s.knn)),
    _on_features(
        "mahalanobis",
        "Mahalanobis",
        "mahalanobis:Mahalanobis",
        {STAGES, GRADIENT},
        lambda s: options(s.mahalanobis),
        validations=_OOD_OR_FGSM,
        under_lee="lee:LeeMahalanobis",
    ),
    _on_features(
        "relative_mahalanobis",
        "Relative Mahalanobis",
        "relative_mahalanobis:RelativeMahalanobis",
        {STAGES},
    ),
    _on_features(
        "vim", "ViM", "vim:VirtualLogit", {TRUE_LOGITS, STAGES, HEAD}, lambda s: options(s.vim)
    ),
    _on_features(
        "gram",
        "Gram matrices",
        "gram:Gram",
        {LABEL, STAGES},
        lambda s: options(s.gram),
        learns_from_held_out=True,
    ),
    _on_features(
        "lid",
        "LID",
        "lid:Lid",
        {STAGES},
        lambda s: options(s.lid),
        validations=_FGSM,
        under_lee="lee:LeeLid",
    ),
    _on_features(
        "kd_pu",
        "KD+PU",
        "kd_pu:KernelDensity",
        {LOGITS, STAGES, SOFTMAX},
        lambda s: options(s.kd_pu),
        validations=_FGSM,
        under_lee="lee:LeeKernelDensity",
        lee_settings={"bandwidths": list(lee.BANDWIDTHS)},
        guessed="Lee et al. released no code for KD+PU",
    ),
    _on_features(
        "react",
        "ReAct",
        "react:ReAct",
        {TRUE_LOGITS, STAGES, HEAD},
        lambda s: {"quantile": 0.9},
        purpose=Purpose.ON_REQUEST,
    ),
    _on_features(
        "ash",
        "ASH",
        "ash:Ash",
        {TRUE_LOGITS, STAGES, HEAD},
        lambda s: {"shares": [0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95]},
        validations=_OOD_OR_FGSM,
        purpose=Purpose.ON_REQUEST,
    ),
    _DVN,
    _exact_dvn("glow", "Glow-DVN"),
    _exact_dvn("pixelcnn", "PixelCNN-DVN"),
    _variant(
        _DVN,
        "gaussian_prior",
        "DVN with a Gaussian prior",
        settings=lambda s: options(s.dvn.score, prior="gaussian"),
    ),
    _retrained_dvn("no_disentanglement", "DVN without disentangling"),
    _retrained_dvn("label_encoder", "DVN with the label in the encoder"),
    _retrained_dvn("learned_variance", "DVN with a learned variance", is_reading=True),
    _retrained_dvn("bernoulli", "DVN with Bernoulli pixels", is_reading=True),
    _reading("plain", "DVN on the readings' recipe"),
    _reading("lambda_100", "DVN with lambda 100 and five critic steps"),
    _reading("lambda_1000", "DVN with lambda 1,000 and five critic steps"),
    _reading("label_everywhere", "DVN with the label at every decoder layer"),
    _reading("batch_statistics", "DVN normalising each batch by itself", "BatchBound"),
    _reading("reconstruction", "DVN's reconstruction error alone", "Reconstruction", "plain"),
    _reading("ratio", "DVN's likelihood over that under any label", "LikelihoodRatio", "plain"),
    _reading("class_thresholds", "DVN with a threshold for each class", "ClassThresholds", "plain"),
    _variant(
        _DVN,
        "normalised_negatives",
        "DVN with only the negatives normalised",
        detector="dvn_readings:NormalisedNegatives",
        settings=lambda s: s.dvn.score.model_dump(exclude={"keep"}),
        verifier="dvn_reading_plain",
        group=READINGS,
        purpose=Purpose.DIAGNOSTIC,
    ),
    *(
        _retrained_dvn(
            f"length_{n}", f"DVN trained {n} times as long", group=LENGTH_SERIES, is_reading=True
        )
        for n in LENGTHS
    ),
    _DIRICHLET,
    _rescored_dirichlet(
        "plain", "Dirichlet without smoothing or perturbation", smoothing="identity", step=0
    ),
    _rescored_dirichlet("no_step", "Dirichlet without perturbation", step=0),
    _rescored_dirichlet("literal_step", "Dirichlet perturbed by 0.01 px", step=0.01),
    *(
        _rescored_dirichlet(f"smoothing_{name}", f"Dirichlet smoothing {name}", smoothing=name)
        for name in _OTHER_SMOOTHINGS
    ),
    *(_retrained_dirichlet(f"prior_{name}", f"Dirichlet prior {name}") for name in OTHER_PRIORS),
    *(_retrained_dirichlet(f"eta_{eta}", f"Dirichlet eta {eta}") for eta in ETAS),
    _retrained_dirichlet(
        "released",
        "Dirichlet (released code)",
        settings=lambda s: options(
            s.dirichlet.score, smoothing="released", step=s.dirichlet.released.step
        ),
    ),
    Method(
        "mc_dropout",
        "MC dropout",
        "mc_dropout:McDropout",
        {STAGES},
        lambda s: {"passes": s.mc_dropout.passes},
        classifier="mc_dropout",
        guessed="the paper does not say where its dropout lies, and ours is in the head alone",
    ),
    Method(
        "learned_confidence",
        "Confidence",
        "learned_confidence:LearnedConfidence",
        {STAGES, GRADIENT},
        lambda s: {"step": s.learned_confidence.step},
        classifier="learned_confidence",
    ),
    Method("semantic", "Semantic", "semantic:SemanticNorm", {STAGES}, classifier="semantic"),
    _on_softmax(
        "roughness", "Roughness (a control)", "roughness:Roughness", set(), purpose=Purpose.CONTROL
    ),
    _on_softmax(PLAIN, "Cross-entropy", "msp:MaximumSoftmax", {LOGITS}, purpose=Purpose.ACCURACY),
    _on_softmax(
        "odin_mahalanobis",
        "After ODIN's perturbation",
        "odin:SteppedSoftmax",
        {LOGITS, GRADIENT},
        lambda s: options(s.stepped_accuracy),
        purpose=Purpose.ACCURACY,
    ),
)
_ON_CAPTIONS = replace(_DVN, classifier="captioner", verifier="dvn_captions")

METHODS = {method.name: method for method in _RECORDS}
COMPARED = tuple(method.name for method in _RECORDS if method.purpose is Purpose.COMPARED)
CONTROLS = tuple(method.name for method in _RECORDS if method.purpose is Purpose.CONTROL)
ON_ANY_CLASSIFIER = tuple(name for name in COMPARED if METHODS[name].runs_on_any_classifier)
ON_REQUEST = tuple(method.name for method in _RECORDS if method.purpose is Purpose.ON_REQUEST)
EVALUATED = (*ON_ANY_CLASSIFIER, *ON_REQUEST)
PRETRAINED = tuple(method.name for method in _RECORDS if method.purpose is Purpose.PRETRAINED)
DEFAULT_GUARD = "pretrained_verifier_blackbox"
# Those that one would deploy. Stored files of the ablations still open.
FITTABLE = (
    *EVALUATED,
    *PRETRAINED,
    *(n for n in COMPARED if METHODS[n].verifier and n not in EVALUATED),
)
# Those that train no network and take no gradient. On grey images, the strict form's spectrum
# measures rounding, which differs from one runtime to another.
EXPORTABLE = tuple(
    name
    for name in FITTABLE
    if not (METHODS[name].verifier or GRADIENT in METHODS[name].needs or name.endswith("_strict"))
)


def family(name: str) -> list[Method]:
    """A method and its variants."""
    return [method for method in _RECORDS if name in (method.name, method.variant_of)]


def readings_of(cell: Cell) -> list[str]:
    """The other ways in which we read its method. A captioner's verifier has none."""
    variants = [] if cell.backbone == CAPTIONER else family(cell.method)
    return [method.name for method in variants if method.is_reading and method.name != cell.method]


def method_of(cell: Cell) -> Method:
    if cell.backbone == CAPTIONER:
        return _ON_CAPTIONS
    if cell.method in METHODS:
        return METHODS[cell.method]
    if title := LIBRARY.get(cell.method):
        record = _on_features(cell.method, f"{title} (pytorch-ood)", "", {LABEL, LOGITS, HEAD})
        return replace(record, validations=_FGSM) if ADDRESS + title in SEARCHED else record
    # A user's detector runs on the plain classifier. Its cells say what it is tuned on.
    return Method(cell.method, cell.method, "", {LABEL, LOGITS})
