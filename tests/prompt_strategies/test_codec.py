"""Tokenizing examples, aligning their responses, and pickling."""

import pickle
from dataclasses import replace

import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.prompt_strategies.chat import ChatFrame
from axolotl_ppcl.prompt_strategies.codec import Codec, align_response_positions
from axolotl_ppcl.prompt_strategies.text_form import TextForm
from tests.support import tiny


def get_position_pieces(encoded):
    return [piece for piece, token_ids in encoded.pieces for _ in token_ids]


def test_label_token_in_utterance_is_escaped():
    codec = tiny.create_codec()
    label_ids = set(codec.tokenizer.convert_tokens_to_ids(list(codec.format.added_tokens)))
    assert not label_ids & set(codec.encode_prompt(["say", "‹tag:O›", "x‹intent:alarm_set›"]))


def test_unknown_label_raises():
    with pytest.raises(PPCLError, match="example 1: the model has no intent 'new'"):
        tiny.create_codec().encode_example(replace(tiny.EXAMPLES[0], intent="new"))


@pytest.mark.parametrize("strategy", tiny.STRATEGIES)
@pytest.mark.parametrize("label_tokens", [False, True])
def test_alignment_skips_word_with_more_subwords(strategy, label_tokens):
    codec, example = tiny.create_codec(strategy, label_tokens), tiny.EXAMPLES[0]
    assert len(codec.encode_piece(" ayte")) > len(codec.encode_piece(f" {example.words[3]}"))
    clean = codec.encode_example(example)
    twin = codec.encode_example(replace(example, words=(*example.words[:3], "ayte", *example.words[4:])))
    pairs = align_response_positions(clean, twin, range(len(example.words)))

    def find_unchanged_positions(encoded):
        pieces = enumerate(get_position_pieces(encoded))
        return [position for position, piece in pieces if getattr(piece, "text", "") not in (" eight", " ayte")]

    assert pairs == list(zip(find_unchanged_positions(clean), find_unchanged_positions(twin), strict=True))
    assert any(i != j for i, j in pairs)


def test_alignment_handles_reordered_words():
    codec = tiny.create_codec()
    clean = codec.encode_example(tiny.parse_example("wake me [date : today]", "alarm_set", "alarm"))
    twin = codec.encode_example(tiny.parse_example("[date : today] please wake", "alarm_set", "alarm"))
    clean_pieces, twin_pieces = get_position_pieces(clean), get_position_pieces(twin)
    pairs = align_response_positions(clean, twin, [2, None, 0])
    assert {(clean_pieces[i].word_index, twin_pieces[j].word_index) for i, j in pairs} == {(None, None), (2, 0), (0, 2)}
    assert all(clean.response_ids[i] == twin.response_ids[j] for i, j in pairs)


@pytest.mark.parametrize("strategy", tiny.STRATEGIES)
@pytest.mark.parametrize("label_tokens", [False, True])
def test_codec_and_format_pickle_round_trip(strategy, label_tokens):
    codec = tiny.create_codec(strategy, label_tokens)
    chat, text_form = ChatFrame("user: ", "</s>assistant: ", "</s>"), TextForm.from_examples(tiny.EXAMPLES)
    codec = Codec(replace(codec.format, chat=chat, text_form=text_form), codec.tokenizer)
    # Encoding first fills the caches of both objects.
    expected = list(map(codec.encode_example, tiny.EXAMPLES))

    restored = pickle.loads(pickle.dumps(codec))
    assert restored.format == codec.format
    assert list(map(restored.encode_example, tiny.EXAMPLES)) == expected
    assert restored.escape_special_tokens(["</s>"]) == ("<\u200b/s>",)
