"""Paraphrase sampling from a seq2seq or chat model."""

from collections.abc import Iterator, Sequence
from random import Random

import torch

from axolotl_ppcl.modeling.batching import batch_by_length
from axolotl_ppcl.modeling.chat import build_conversation
from axolotl_ppcl.modeling.generation import TextGenerator
from axolotl_ppcl.utils.errors import PPCLError

# An utterance and the seed of its sample.
type ParaphraseRequest = tuple[str, str]

_BATCH_SIZE = 128
_TOP_K = 20
_SEQ2SEQ_PROMPT = 'Write a sentence that has the same meaning as "{text}", using different words.'
_CHAT_PROMPT = "Reword: {text}"
# Without few-shot examples, a small chat model tends to answer a request instead of paraphrasing it.
_FEW_SHOT_PARAPHRASES = {
    "what time does the bakery on elm street close": "when does the bakery on elm street shut",
    "book me a taxi to the airport for half past six": "i need a taxi to the airport at half past six",
    "show my last three payments": "can you list my last three payments",
    "i want to hear blue train by john coltrane": "put on blue train by john coltrane",
    "is the garage door open": "tell me whether the garage door is open",
}


class Paraphraser:
    def __init__(self, model_name: str, prompt: str | None, temperature: float) -> None:
        self.generator = generator = TextGenerator(model_name)
        if not (generator.is_chat or generator.is_seq2seq):
            raise PPCLError(f"{model_name} is neither a seq2seq nor a chat model. Set `paraphrase_model` to one.")
        self.prompt = prompt or (_CHAT_PROMPT if generator.is_chat else _SEQ2SEQ_PROMPT)
        self.temperature = temperature
        if generator.is_chat:
            generator.prefill_prefix(self._tokens("a"), self._tokens("1"))

    def __call__(self, requests: Sequence[ParaphraseRequest]) -> Iterator[dict[ParaphraseRequest, str]]:
        """Yield the paraphrases by batch. A paraphrase is empty if generation reached the token limit."""
        prompts = [self._tokens(text) for text, _ in requests]
        for indices in batch_by_length(prompts, _BATCH_SIZE):
            batch_requests = [requests[index] for index in indices]
            paraphrases = self._generate_batch([prompts[index] for index in indices], batch_requests)
            yield dict(zip(batch_requests, paraphrases, strict=True))

    def _generate_batch(self, prompts: list[list[int]], requests: list[ParaphraseRequest]) -> list[str]:
        utterance_token_count = len(prompts[0]) - len(self._tokens(""))
        sampler = _SeededTopKSampler([Random(f"{seed} {text}") for text, seed in requests], self.temperature)
        completions = self.generator.generate(prompts, utterance_token_count * 3 // 2 + 10, [sampler])
        return [text if is_finished else "" for text, is_finished in completions]

    def _tokens(self, text: str) -> list[int]:
        tokenizer = self.generator.tokenizer
        # A zero-width space keeps the text of an added token from being encoded as that token.
        for added_token in tokenizer.added_tokens_encoder:
            if len(added_token) > 1 and added_token in text:
                text = text.replace(added_token, f"{added_token[0]}\u200b{added_token[1:]}")
        message = self.prompt.replace("{text}", text)
        if self.generator.is_seq2seq:
            return tokenizer(message, verbose=False)["input_ids"]
        shots = [(self.prompt.replace("{text}", source), target) for source, target in _FEW_SHOT_PARAPHRASES.items()]
        return self.generator.encode_chat(build_conversation(shots, message))


class _SeededTopKSampler:
    """A logits processor with one RNG per sequence. With torch's global RNG, a sample would depend on its batch."""

    def __init__(self, rngs: list[Random], temperature: float) -> None:
        self.rngs = rngs
        self.temperature = temperature

    def __call__(self, _input_ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Map `logits` of shape (batch_size, vocab_size) to 0 for the sampled token and -inf for all others."""
        top_logits, top_token_ids = logits.topk(_TOP_K)
        probabilities = (top_logits / self.temperature).softmax(-1).tolist()
        ranks = [rng.choices(range(_TOP_K), weights) for rng, weights in zip(self.rngs, probabilities, strict=True)]
        sampled_token_ids = top_token_ids.gather(1, top_token_ids.new_tensor(ranks))
        return torch.full_like(logits, -torch.inf).scatter_(1, sampled_token_ids, 0)
