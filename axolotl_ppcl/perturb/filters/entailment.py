"""Entailment probabilities from a natural language inference (NLI) model."""

from collections.abc import Iterator, Sequence

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from axolotl_ppcl.modeling.batching import batch_by_length
from axolotl_ppcl.modeling.devices import get_default_device
from axolotl_ppcl.modeling.loading import load_pretrained, wrap_model_loading
from axolotl_ppcl.utils.errors import PPCLError

from . import TextPair

_BATCH_SIZE = 64


class EntailmentScorer:
    def __init__(self, model_name: str) -> None:
        with wrap_model_loading(model_name):
            self.tokenizer = AutoTokenizer.from_pretrained(model_name, trust_remote_code=False)
            config = AutoConfig.from_pretrained(model_name, trust_remote_code=False)
        class_ids = {name.lower(): index for index, name in config.id2label.items()}
        if "entailment" not in class_ids:
            raise PPCLError(f"{model_name} has no class called entailment. Set `entailment_model` to an NLI model.")
        self.entailment_id = class_ids["entailment"]
        self.model = load_pretrained(
            AutoModelForSequenceClassification, model_name, trust_remote_code=False, dtype=torch.float32
        )
        self.model.to(get_default_device())

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[TextPair]) -> Iterator[dict[TextPair, float]]:
        """Yield the entailment probability of each (premise, hypothesis) pair, by batch."""
        encoded = self.tokenizer(*map(list, zip(*pairs, strict=True)), truncation=True)
        for indices in batch_by_length(encoded["input_ids"], _BATCH_SIZE):
            inputs = {
                name: torch.tensor([sequences[index] for index in indices], device=self.model.device)
                for name, sequences in encoded.items()
            }
            probabilities = self.model(**inputs).logits.softmax(-1)[:, self.entailment_id].tolist()
            yield {pairs[index]: probability for index, probability in zip(indices, probabilities, strict=True)}
