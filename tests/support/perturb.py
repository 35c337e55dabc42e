"""Inputs, custom kinds and tiny checkpoints for the perturbation tests."""

import json

from hypothesis import strategies as st

from axolotl_ppcl import Example
from axolotl_ppcl.data.spans import decode_bio_tags
from axolotl_ppcl.perturb import PerturbationConfig, TwinGenerator
from axolotl_ppcl.perturb.registry import KINDS
from tests.support import tiny

# The kinds that need neither a model nor a pairs file.
RULE_BASED_KINDS = [kind for kind, spec in KINDS.items() if not (spec.needs_model or spec.needs_path)]
TEXT_PAIRS = [("wake me at eight", "wake me at ate"), ("no more", "know moor"), ("stop", "a far longer sentence")]
_VOCABULARY = "you are ice cream Book songs WAKE for stop zorblat 点 , ? 's 6:30 a.m. five, İ 🙂"

_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
# For each model type: its tokenizer's class and algorithm, and its configuration.
ENCODER_FAMILIES = {
    "bert": ("BertTokenizer", "wordpiece", _SIZES),
    "distilbert": ("BertTokenizer", "wordpiece", {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64}),
    "xlm": ("BertTokenizer", "wordpiece", {"emb_dim": 32, "n_layers": 2, "n_heads": 2}),
    "albert": ("AlbertTokenizer", "unigram", _SIZES),
    "xlnet": ("XLNetTokenizer", "unigram", {"d_model": 32, "n_layer": 2, "n_head": 2, "d_inner": 64}),
    "t5": ("T5Tokenizer", "unigram", {"d_model": 32, "num_layers": 2, "num_heads": 2, "d_kv": 16, "d_ff": 64}),
    "roberta": ("RobertaTokenizer", "bpe", _SIZES),
    "bart": ("RobertaTokenizer", "bpe", {"d_model": 32, "encoder_layers": 2, "decoder_layers": 1}),
    "deberta": ("DebertaTokenizer", "bpe", _SIZES),
}


@st.composite
def draw_example(draw):
    words = draw(st.lists(st.sampled_from(_VOCABULARY.split()), min_size=1, max_size=9))
    tags = [draw(st.sampled_from(["O", "O", "B-a", "I-a", "B-b"])) for _ in words]
    return Example("7", tuple(words), decode_bio_tags(tags), "intent")


def repeat_word(words, rng):
    """A custom kind."""
    index = rng.randrange(len(words))
    return [*words[: index + 1], *words[index:]]


def collect_twin_texts(kind, source, seed_count=200):
    generator = TwinGenerator([source], [kind])
    twins = (twin for seed in range(seed_count) for twins in generator.generate_twins([source], seed) for twin in twins)
    return {twin.example.text for twin in twins}


def create_example(text, locale=None):
    """An example without slots, whose words are split at whitespace only."""
    return Example("1", tuple(text.split()), (), "intent", locale=locale)


def create_bertscore_config(model_directory, **overrides):
    return PerturbationConfig(kind="oronym", bertscore_model=str(model_directory), bertscore_layer=1, **overrides)


def compute_bertscores(model_directory, pairs):
    from axolotl_ppcl.perturb.filters.bertscore import BertScorer

    scores = {pair: score for chunk in BertScorer(str(model_directory), 1)(pairs) for pair, score in chunk.items()}
    return [scores[pair] for pair in pairs]


def save_encoder_family(directory, family):
    import torch
    import transformers

    tokenizer_class, algorithm, sizes = ENCODER_FAMILIES[family]
    letters = list("abcdefghijklmnopqrstuvwxyz")
    if algorithm == "bpe":
        bpe = json.loads(tiny.create_tokenizer().backend_tokenizer.to_str())["model"]
        options = {"vocab": bpe["vocab"], "merges": list(map(tuple, bpe["merges"]))}
    elif algorithm == "unigram":
        options = {"vocab": [(piece, -1.0) for piece in ["<pad>", "</s>", "<unk>", "[CLS]", "[SEP]", "▁", *letters]]}
    else:
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
        options = {"vocab": {piece: index for index, piece in enumerate(pieces)}}
    tokenizer = getattr(transformers, tokenizer_class)(**options, model_max_length=64)
    tokenizer.save_pretrained(directory)
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, **sizes
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    return directory
