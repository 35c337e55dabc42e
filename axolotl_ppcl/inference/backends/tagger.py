"""Single-pass decoding of an encoder in torch."""

from collections.abc import Collection, Sequence
from itertools import batched
from typing import Self

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, PreTrainedModel

from axolotl_ppcl.data import Prediction
from axolotl_ppcl.data.spans import decode_bio_tags
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.inference.calibration import DecodingResult
from axolotl_ppcl.inference.constraints import reject_long_utterance, reject_nonfinite_logits
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.inference.prototypes import Prototypes
from axolotl_ppcl.inference.viterbi import decode_bio_path
from axolotl_ppcl.modeling.devices import get_default_device, get_inference_dtype
from axolotl_ppcl.modeling.distributed import DistributedContext
from axolotl_ppcl.modeling.encoder import EncoderOutput, get_max_token_count, run_encoder
from axolotl_ppcl.modeling.loading import load_pretrained
from axolotl_ppcl.prompt_strategies import tagger
from axolotl_ppcl.utils.errors import PPCLError, add_error_location

from .tokenizer import load_tokenizer

_DEFAULT_BATCH_SIZE = 256


class TaggerBackend:
    def __init__(
        self,
        model: PreTrainedModel,
        codec: tagger.TaggerCodec,
        prototypes: Prototypes | None = None,
        batch_size: int | None = None,
    ) -> None:
        self.model, self.codec, self.format = model, codec, codec.format
        self._prototypes, self._max_batch_size = prototypes, batch_size or _DEFAULT_BATCH_SIZE
        self._max_token_count = get_max_token_count(model.config)

    @classmethod
    def load(
        cls, model_name: str, manifest: ModelManifest[tagger.Format], device: str | None, batch_size: int | None
    ) -> Self:
        torch_device = torch.device(device) if device else get_default_device()
        tokenizer = load_tokenizer(model_name, manifest, trust_remote_code=False)
        model = load_pretrained(
            AutoModelForTokenClassification,
            model_name,
            dtype=get_inference_dtype(torch_device),
            trust_remote_code=False,
        )
        with add_error_location(model_name):
            codec = tagger.TaggerCodec(manifest.format, tokenizer)
            if model.config.num_labels != len(codec.format.classes):
                raise PPCLError("its classifier does not have the labels of its ppcl.json. Restore the model's files.")
        prototypes = Prototypes.load(model_name, model.config.hidden_size)
        return cls(model.to(torch_device).eval(), codec, prototypes, batch_size)

    def plan_batches(self, utterances: Collection[Words], distributed: DistributedContext) -> list[list[Words]]:
        ordered = sorted(utterances, key=lambda words: (len(self.codec.encode_words(words).input_ids), words))
        return list(map(list, batched(ordered, self._max_batch_size)))

    def decode_batch(self, batch: Sequence[Words], intent_only: bool) -> list[DecodingResult]:
        encoded = {words: self.codec.encode_words(words) for words in batch}
        valid = [words for words in batch if len(encoded[words].input_ids) <= self._max_token_count]
        results = {
            valid[index]: self._decode_output(valid[index], encoded[valid[index]].word_starts, output)
            for index, output in run_encoder(self.model, [encoded[words].input_ids for words in valid])
        }
        return [
            results.get(words) or DecodingResult(reject_long_utterance(words, self._max_token_count)) for words in batch
        ]

    def _decode_output(self, words: Words, word_starts: list[int], output: EncoderOutput) -> DecodingResult:
        labels, class_slices = self.format.labels, self.format.class_slices
        mean_logits = output.logits.mean(0, dtype=np.float64)
        if not np.isfinite(mean_logits).all():
            return DecodingResult(reject_nonfinite_logits(words))
        intent_logits = mean_logits[class_slices["intent"]]
        domain = labels.domains[mean_logits[class_slices["domain"]].argmax()] if labels.domains else None
        tag_logits = output.logits[word_starts, class_slices["tag"]].astype(np.float64)
        path = decode_bio_path(tag_logits) if labels.slots else []
        spans = decode_bio_tags([self.format.tags[tag_index] for tag_index in path])
        relative_tag_logits = [logits - logits[tag_index] for logits, tag_index in zip(tag_logits, path, strict=False)]
        return DecodingResult(
            Prediction(words, spans, labels.intents[intent_logits.argmax()], domain),
            intent_logits=[intent_logits - intent_logits.max()],
            # A span depends on the tags of its words, and of the next word, which could have extended it.
            slot_logits=[relative_tag_logits[span.start : span.end + 1] for span in spans],
            intent_names=[labels.intents],
            similarity=self._prototypes.compute_similarity(output.hidden_states.mean(0)) if self._prototypes else None,
        )
