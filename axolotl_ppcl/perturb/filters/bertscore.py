"""BERTScore F1, with the models, layers and greedy matching of the bert-score package."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import batched

import torch
from bert_score.utils import greedy_cos_idf, model2layers
from transformers import AutoModel, AutoTokenizer, GPT2Tokenizer, PreTrainedModel, RobertaTokenizer

from axolotl_ppcl.modeling.batching import batch_by_length
from axolotl_ppcl.modeling.devices import get_default_device, has_bf16
from axolotl_ppcl.modeling.loading import load_pretrained, wrap_model_loading
from axolotl_ppcl.utils.errors import PPCLError

from . import TextPair

# A text's token embeddings, of shape (token_count, hidden_size), and whether each token is scored.
type _EmbeddedText = tuple[torch.Tensor, list[bool]]

_TEXTS_PER_BATCH = 64
_PAIRS_PER_CHUNK = 256
# Well above the error that bf16 causes in a score.
_BF16_TOLERANCE = 0.005
_UNUSED_TENSOR_PREFIXES = ("pooler.", "decoder.")


class BertScorer:
    """Scores pairs of texts, without IDF weighting or baseline rescaling.

    Args:
        model_name: The encoder's Hub id or directory.
        layer: The layer whose hidden states are compared. None selects the one that bert-score recommends.
        threshold: If set, scores that are clearly above or below it may be computed in bf16.
    """

    def __init__(self, model_name: str, layer: int | None, threshold: float | None = None) -> None:
        if layer is None:
            layer = model2layers.get(model_name) or model2layers.get(model_name.rpartition("/")[2])
        if layer is None:
            raise PPCLError(f"bert-score recommends no layer for {model_name}. Set `bertscore_layer`.")
        self.device = get_default_device()
        self.threshold = threshold if has_bf16(self.device) else None
        with wrap_model_loading(model_name):
            tokenizer = AutoTokenizer.from_pretrained(model_name, trust_remote_code=False)
            # bert-score passes `add_prefix_space` to these two on each call, where transformers 5 ignores it.
            if isinstance(tokenizer, GPT2Tokenizer | RobertaTokenizer):
                tokenizer = AutoTokenizer.from_pretrained(model_name, trust_remote_code=False, add_prefix_space=True)
        self.tokenizer = tokenizer
        self.model = _load_encoder(model_name, layer).to(self.device)

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[TextPair]) -> Iterator[dict[TextPair, float]]:
        """Yield the F1 of each pair, by chunk."""
        # Sorted by word count, so that a chunk has enough texts of equal length to fill its batches.
        for chunk in batched(sorted(pairs, key=lambda pair: pair[0].count(" ")), _PAIRS_PER_CHUNK):
            scores: dict[TextPair, float] = {}
            if (threshold := self.threshold) is not None:
                estimates = self._compute_scores(self._bf16_model, chunk)
                scores = {pair: score for pair, score in estimates.items() if abs(score - threshold) > _BF16_TOLERANCE}
            yield scores | self._compute_scores(self.model, [pair for pair in chunk if pair not in scores])

    @cached_property
    def _bf16_model(self) -> PreTrainedModel:
        # The memo argument substitutes the parameters, so that no float32 copy is allocated.
        parameters = {
            id(parameter): torch.nn.Parameter(parameter.bfloat16(), requires_grad=False)
            for parameter in self.model.parameters()
        }
        return deepcopy(self.model, parameters)

    def _compute_scores(self, model: PreTrainedModel, pairs: Sequence[TextPair]) -> dict[TextPair, float]:
        embedded_texts = self._embed_texts(model, sorted({text for pair in pairs for text in pair})) if pairs else {}
        return {pair: _compute_f1(embedded_texts[pair[0]], embedded_texts[pair[1]]) for pair in pairs}

    def _embed_texts(self, model: PreTrainedModel, texts: list[str]) -> dict[str, _EmbeddedText]:
        unscored_ids = {self.tokenizer.cls_token_id, self.tokenizer.sep_token_id}
        token_ids = self.tokenizer(texts, truncation=True)["input_ids"]
        embedded_texts = {}
        for indices in batch_by_length(token_ids, _TEXTS_PER_BATCH):
            input_ids = torch.tensor([token_ids[index] for index in indices], device=self.device)
            for index, embeddings in zip(indices, model(input_ids)[0].float().cpu(), strict=True):
                is_scored = [token_id not in unscored_ids for token_id in token_ids[index]]
                embedded_texts[texts[index]] = embeddings, is_scored
        return embedded_texts


def _load_encoder(model_name: str, layer: int) -> PreTrainedModel:
    """Load the encoder, truncated after `layer`. bert-score's loader accepts a checkpoint with missing tensors."""
    encoder = load_pretrained(
        AutoModel, model_name, _UNUSED_TENSOR_PREFIXES, trust_remote_code=False, dtype=torch.float32
    )
    if hasattr(encoder, "decoder"):
        encoder = encoder.encoder
    config = encoder.config
    if layer > config.num_hidden_layers:
        raise PPCLError(
            f"{model_name} has no layer {layer}. Set `bertscore_layer` to at most {config.num_hidden_layers}."
        )
    # ALBERT and XLM iterate over a layer count. Other families iterate over a `ModuleList`.
    if config.model_type == "albert":
        config.num_hidden_layers = layer
    elif hasattr(encoder, "n_layers"):
        encoder.n_layers = layer
    else:
        module_lists = (module for module in encoder.modules() if isinstance(module, torch.nn.ModuleList))
        layers = next((modules for modules in module_lists if len(modules) == config.num_hidden_layers), None)
        if layers is None:
            raise PPCLError(
                f"{model_name}: cannot find the layers of model type {config.model_type!r}. "
                "Set another `bertscore_model`."
            )
        del layers[layer:]
    return encoder


def _compute_f1(reference: _EmbeddedText, candidate: _EmbeddedText) -> float:
    _, _, f1 = greedy_cos_idf(*_build_matching_inputs(*reference), *_build_matching_inputs(*candidate))
    return f1.item()


def _build_matching_inputs(embeddings: torch.Tensor, is_scored: list[bool]) -> tuple[torch.Tensor, ...]:
    """Return the embeddings, attention mask and token weights of one text, as a batch for `greedy_cos_idf`."""
    return embeddings[None].clone(), torch.ones(1, len(embeddings)), torch.tensor([is_scored], dtype=torch.float32)
