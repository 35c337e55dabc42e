"""Batched text generation with a chat or seq2seq model."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig

from .chat import Messages
from .devices import get_default_device, get_inference_dtype
from .loading import load_pretrained, wrap_model_loading
from .prefix_cache import PrefixCache

_SPECIAL_TOKEN_KEYS = tuple(f"{name}_token_id" for name in ("bos", "eos", "pad", "decoder_start", "forced_bos"))


class GeneratedText(NamedTuple):
    text: str
    # False if generation stopped at `max_new_tokens`, before an EOS token.
    is_complete: bool


class TextGenerator:
    """A model and its tokenizer, loaded from a directory or Hub id onto the default device."""

    def __init__(self, model_name: str, trust_remote_code: bool = False) -> None:
        device = get_default_device()
        with wrap_model_loading(model_name):
            self.tokenizer = AutoTokenizer.from_pretrained(model_name, trust_remote_code=trust_remote_code)
            config = AutoConfig.from_pretrained(model_name, trust_remote_code=trust_remote_code)
        self.is_seq2seq = config.is_encoder_decoder
        self.is_chat = not self.is_seq2seq and bool(self.tokenizer.chat_template)
        model_class = AutoModelForSeq2SeqLM if self.is_seq2seq else AutoModelForCausalLM
        self.model = load_pretrained(
            model_class, model_name, dtype=get_inference_dtype(device), trust_remote_code=trust_remote_code
        )
        self.model.to(device)
        # Only the special tokens are kept: a summarizer's `num_beams` and `min_length` would distort the output.
        token_ids = {key: getattr(self.model.generation_config, key) for key in _SPECIAL_TOKEN_KEYS}
        self.model.generation_config = GenerationConfig(**token_ids)
        eos_token_ids = token_ids["eos_token_id"] or self.tokenizer.eos_token_id
        self._eos_token_ids = torch.tensor(eos_token_ids, device=self.model.device).flatten()
        self._prefix_cache: PrefixCache | None = None

    def encode_chat(self, messages: Messages) -> list[int]:
        """Apply the chat template, with the generation prompt and without thinking, and return the token ids."""
        return self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, enable_thinking=False, return_dict=False
        )

    @torch.inference_mode()
    def prefill_prefix(self, first_prompt: list[int], second_prompt: list[int]) -> None:
        """Compute the KV cache of two prompts' common prefix, for `generate` to reuse. Not for seq2seq models."""
        equal_pairs = takewhile(lambda pair: pair[0] == pair[1], zip(first_prompt, second_prompt, strict=False))
        prefix_ids = [token_id for token_id, _ in equal_pairs][:-1]
        self._prefix_cache = PrefixCache(self.model, prefix_ids) if prefix_ids else None

    @torch.inference_mode()
    def generate(
        self,
        prompts: list[list[int]],
        max_new_tokens: int,
        logits_processors: Sequence[Callable[[Tensor, Tensor], Tensor]] = (),
    ) -> list[GeneratedText]:
        """Decode greedily, after applying `logits_processors`. All `prompts` must have the same length."""
        cache_options = {}
        if self._prefix_cache and all(map(self._prefix_cache.is_prefix_of, prompts)):
            cache_options["past_key_values"] = self._prefix_cache.create_batch_cache(len(prompts))
        input_ids = torch.tensor(prompts, device=self.model.device)
        output_ids = self.model.generate(
            input_ids=input_ids,
            attention_mask=torch.ones_like(input_ids),
            max_new_tokens=max_new_tokens,
            eos_token_id=self._eos_token_ids.tolist(),
            logits_processor=list(logits_processors),
            **cache_options,
        )[:, 1 if self.is_seq2seq else input_ids.shape[1] :]
        texts = self.tokenizer.batch_decode(output_ids, skip_special_tokens=True)
        is_complete = torch.isin(output_ids, self._eos_token_ids).any(1).tolist()
        return list(map(GeneratedText, map(str.strip, texts), is_complete))
