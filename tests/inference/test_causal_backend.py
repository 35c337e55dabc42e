"""Batched decoding with random models, against plain decoders."""

import math
import random
from itertools import islice, product

import pytest
import torch

from axolotl_ppcl import Example
from axolotl_ppcl.inference.backends import placement
from axolotl_ppcl.inference.backends.causal import CausalBackend, decoding_loop, kv_cache
from axolotl_ppcl.inference.backends.causal.attention import enable_single_token_attention
from axolotl_ppcl.inference.calibration import Calibration
from axolotl_ppcl.inference.decoder import Decoder
from axolotl_ppcl.modeling.capabilities import list_model_types
from axolotl_ppcl.prompt_strategies import Choice
from tests.support import tiny
from tests.support.reference import decode_without_cache

# The first has more words than the formats have sentinel tokens.
UTTERANCES = [example.words for example in tiny.EXAMPLES[:4]]


def create_model(model_type, codec, **overrides):
    """Large weights make the logits depend strongly on the input."""
    return tiny.create_model(model_type, len(codec.tokenizer), **{"initializer_range": 0.5} | overrides).eval()


def decode_utterances(model, codec, utterances=UTTERANCES, *, intent_only=False, **options):
    return Decoder(CausalBackend(model, codec, **options)).answer(utterances, intent_only=intent_only)


def assert_same_predictions(predictions, expected_predictions, tolerance):
    for actual, expected in zip(predictions, expected_predictions, strict=True):
        assert (actual.intent, actual.domain, actual.spans) == (expected.intent, expected.domain, expected.spans)
        assert actual.confidence == pytest.approx(expected.confidence, abs=tolerance)
        assert len(actual.slot_confidences) == len(actual.spans)


@pytest.mark.parametrize("strategy", tiny.STRATEGIES)
@pytest.mark.parametrize(("label_tokens", "model_type"), [(True, "gpt2"), (False, "llama"), (False, "gemma2")])
def test_constrained_decoding_matches_reference(strategy, label_tokens, model_type):
    codec = tiny.create_codec(strategy, label_tokens)
    model = create_model(model_type, codec, **{"sliding_window": 8} if model_type == "gemma2" else {})
    expected_predictions = [decode_without_cache(model, codec, words) for words in UTTERANCES]
    assert_same_predictions(decode_utterances(model, codec), expected_predictions, 1e-3)
    for words, expected in zip(UTTERANCES, expected_predictions, strict=True):
        [actual] = decode_utterances(model, codec, [words], intent_only=True)
        assert (actual.intent, actual.confidence) == (expected.intent, pytest.approx(expected.confidence, abs=1e-3))


@pytest.mark.parametrize("model_type", ["gpt2", "gemma2", "starcoder2"])
def test_unconstrained_decoding_matches_generate(codec, model_type):
    model, expected = create_model(model_type, codec), []
    for words in UTTERANCES:
        input_ids = torch.tensor([codec.encode_prompt(words)])
        output = model.generate(input_ids, do_sample=False, max_new_tokens=codec.compute_max_response_length(words))
        expected.append(codec.tokenizer.decode(output[0, input_ids.shape[1] :]).removesuffix("</s>"))
    model.generation_config.update(repetition_penalty=5.0, max_new_tokens=2, no_repeat_ngram_size=1)
    assert [prediction.output for prediction in decode_utterances(model, codec, free=True)] == expected


def test_confidences_are_temperature_scaled_probabilities(codec):
    model, words = create_model("llama", codec), tiny.EXAMPLES[4].words
    calibration = Calibration(intent_temperature=2, slot_temperature=3)
    [prediction] = Decoder(CausalBackend(model, codec), calibration).answer([words])
    encoded = codec.encode_example(Example("", words, prediction.spans, prediction.intent, prediction.domain))
    input_ids = torch.tensor([encoded.prompt_ids + encoded.response_ids])
    response_logits, probabilities = iter(model(input_ids).logits[0, len(encoded.prompt_ids) - 1 :]), {}
    for piece, token_ids in encoded.pieces:
        logits, *_ = islice(response_logits, len(token_ids))
        if isinstance(piece, Choice):
            allowed_ids = [codec.encode_piece(text)[0] for text in piece.options.values()]
            scaled_logits = logits[allowed_ids] / (2 if piece.field == "intent" else 3)
            probabilities[piece.field, piece.word_index] = scaled_logits.softmax(0).max().item()
    assert prediction.confidence == pytest.approx(probabilities["intent", None], abs=1e-4)
    expected = [
        math.prod(probabilities.get(("tag", index), 1) for index in range(span.start, span.end + 1))
        for span in prediction.spans
    ]
    assert expected and prediction.slot_confidences == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model_type", ["gpt2", "gemma2", "granite", "starcoder2"])
@pytest.mark.parametrize(("strategy", "label_tokens"), [("echo", True), ("simple_tag", False)])
def test_shared_prefixes_are_deduplicated(strategy, label_tokens, model_type, monkeypatch):
    monkeypatch.setattr(decoding_loop, "_PASS_COST", 2)
    monkeypatch.setattr(decoding_loop, "_MAX_TOKENS_PER_PASS", 30)
    monkeypatch.setattr(kv_cache, "_SPARE_TOKEN_COUNT", 3)
    codec, rng, token_counts = tiny.create_codec(strategy, label_tokens), random.Random(0), []
    model = create_model(model_type, codec)
    utterances = [tuple(rng.choices(["stop", "rain", "zebra"], k=rng.randint(1, 5))) for _ in range(12)]
    expected = [decode_without_cache(model, codec, words) for words in utterances]
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: token_counts.append(inputs[0].numel()))

    assert_same_predictions(decode_utterances(model, codec, utterances), expected, 1e-3)
    batched_token_count = sum(token_counts)
    token_counts.clear()
    assert_same_predictions(decode_utterances(model, codec, utterances, batch_size=1), expected, 1e-3)
    assert batched_token_count < sum(token_counts)


@pytest.mark.parametrize("model_type", list_model_types("get_logit_transform"))
def test_single_token_attention_matches_sdpa(codec, model_type):
    model = create_model(model_type, codec)
    expected = decode_utterances(model, codec)
    enable_single_token_attention(model)
    assert model.config._attn_implementation != "sdpa"
    assert_same_predictions(decode_utterances(model, codec), expected, 1e-4)


def test_fp16_preserves_differences_between_large_logits(codec):
    """GPT-2's logits share a large offset, so rounding the head's output to fp16 would create ties."""
    model = create_model("gpt2", codec, initializer_range=0.1, tie_word_embeddings=False)
    with torch.no_grad():
        model.transformer.ln_f.weight[0], model.transformer.ln_f.bias[0], model.lm_head.weight[:, 0] = 0, 64, -64
    expected_predictions = decode_utterances(model.half().float(), codec)
    for actual, expected in zip(decode_utterances(model.half(), codec), expected_predictions, strict=True):
        assert (actual.intent, actual.confidence) == (expected.intent, pytest.approx(expected.confidence, abs=0.01))


def measure_peak_cache_bytes(codec, utterances, get_byte_count):
    model, byte_counts = tiny.create_model("llama", len(codec.tokenizer)).eval(), []

    def record_cache_bytes(_, __, output):
        layers = output.past_key_values.layers
        byte_counts.append(sum(get_byte_count(layer.keys) + get_byte_count(layer.values) for layer in layers))

    model.register_forward_hook(record_cache_bytes)
    decode_utterances(model, codec, utterances)
    return max(byte_counts)


def test_batches_fit_cache_budget(codec, monkeypatch):
    monkeypatch.setattr(placement, "_CPU_CACHE_BYTES", 150_000)
    utterances = list(product(["stop", "rain"], repeat=6))
    assert 75_000 < measure_peak_cache_bytes(codec, utterances, lambda tensor: tensor.nbytes) <= 150_000


def test_long_word_does_not_inflate_batch_cache(codec, monkeypatch):
    monkeypatch.setattr(placement, "_CPU_CACHE_BYTES", 500_000)
    utterances = [("z" * 110,), *((str(number), "stop") for number in range(99))]
    assert measure_peak_cache_bytes(codec, utterances, lambda tensor: tensor.untyped_storage().nbytes()) < 1_500_000
