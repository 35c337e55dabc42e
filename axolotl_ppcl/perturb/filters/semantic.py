"""The entailment and BERTScore filters of one perturbation step."""

from collections.abc import Sequence
from functools import partial

from axolotl_ppcl.data.words import Words, join_words
from axolotl_ppcl.perturb.config import PerturbationConfig
from axolotl_ppcl.perturb.inference_cache import BatchInference, InferenceCache

# A word substitution with this score at layer 2 of the default model almost always passes at the default layer, 17.
_PREFILTER_LAYER = 2
_PREFILTER_THRESHOLD = 0.875
# Increment this when the scores of `BertScorer` change, to invalidate the cached ones.
_BERTSCORE_REVISION = 2


class SemanticFilter:
    """Rejects candidates that score below `config.thresholds` against their sources."""

    def __init__(self, config: PerturbationConfig) -> None:
        self.thresholds = config.thresholds
        create_cache = partial(InferenceCache, "bertscore", _load_bert_scorer, config.bertscore_model)
        self.bertscore_cache = create_cache(config.bertscore_layer, self.thresholds.bertscore, _BERTSCORE_REVISION)
        self.entailment_cache = InferenceCache("entailment", _load_entailment_scorer, config.entailment_model)
        self._prefilter_cache = create_cache(_PREFILTER_LAYER, _PREFILTER_THRESHOLD, _BERTSCORE_REVISION)
        self._uses_prefilter = _is_prefilter_valid(config)

    def find_rejections(self, pairs: Sequence[tuple[Words, Words]]) -> dict[int, str]:
        """Map the index of each rejected `(source, candidate)` pair to the reason."""
        rejections: dict[int, str] = {}
        if threshold := self.thresholds.entailment:
            # Similarity cannot distinguish `lights on` from `lights off`, so entailment must hold in both directions.
            for ordered_pairs, reason in [
                (pairs, "it does not follow from its source"),
                ([(candidate, source) for source, candidate in pairs], "it leaves out part of the meaning"),
            ]:
                indices = [index for index in range(len(pairs)) if index not in rejections]
                indices = _find_low_scores(self.entailment_cache, ordered_pairs, indices, threshold)
                rejections |= dict.fromkeys(indices, reason)
        if threshold := self.thresholds.bertscore:
            indices = [index for index in range(len(pairs)) if index not in rejections]
            if self._uses_prefilter:
                indices = _find_low_scores(self._prefilter_cache, pairs, indices, _PREFILTER_THRESHOLD)
            indices = _find_low_scores(self.bertscore_cache, pairs, indices, threshold)
            rejections |= dict.fromkeys(indices, f"its BERTScore is under {threshold}")
        return rejections


def _find_low_scores(
    cache: InferenceCache[float], pairs: Sequence[tuple[Words, Words]], indices: Sequence[int], threshold: float
) -> list[int]:
    """Return those of `indices` whose pair scores below `threshold`."""
    scores = cache([(join_words(pairs[index][0]), join_words(pairs[index][1])) for index in indices])
    return [index for index, score in zip(indices, scores, strict=True) if score < threshold]


def _is_prefilter_valid(config: PerturbationConfig) -> bool:
    """The prefilter was fitted on the kinds that use BERTScore by default, with the default model and layer."""
    return (
        config.bertscore_model == PerturbationConfig.model_fields["bertscore_model"].default
        and config.bertscore_layer is None
        and config.thresholds.bertscore <= config.kind_spec.min_bertscore
    )


def _load_bert_scorer(model_name: str, layer: int | None, threshold: float, _revision: int) -> BatchInference[float]:
    from .bertscore import BertScorer

    return BertScorer(model_name, layer, threshold)


def _load_entailment_scorer(model_name: str) -> BatchInference[float]:
    from .entailment import EntailmentScorer

    return EntailmentScorer(model_name)
