"""Synthetic rows, and tiny versions of everything that the product loads."""

from collections import defaultdict
from dataclasses import replace

from axolotl_ppcl import Example
from axolotl_ppcl.data.annotation import parse_annotation


def parse_example(annotated, intent="intent", domain=None, id="1"):
    """`wake me at [time : five]` as an example."""
    return Example(id, *parse_annotation(annotated).to_words_and_spans(), intent, domain)


# Lengths are uneven, and `stop` and `cancel everything` have no oronym.
EXAMPLES = [
    parse_example(annotated, intent, intent.partition("_")[0], str(number))
    for number, (annotated, intent) in enumerate(
        [
            ("wake me at [time : eight am] [date : this week]", "alarm_set"),
            ("stop", "audio_stop"),
            ("will it rain in [place : rome]", "weather_query"),
            ("cancel everything", "alarm_remove"),
            ("set it for [time : two] in [time_zone : new york] time on [date : monday] please", "alarm_set"),
            ("no more", "audio_stop"),
            ("do i need to wear a coat [date : today]", "weather_query"),
            ("drop the [time : four] one", "alarm_remove"),
        ],
        1,
    )
]


# `EXAMPLES` with one more word each, and so unseen by a model that was trained on `EXAMPLES`.
DEV_EXAMPLES = [replace(row, id=f"d{row.id}", words=(*row.words, "stop")) for row in EXAMPLES]


def create_tokenizer(kind="bytes"):
    """Byte-level BPE as in GPT-2, or `spaces`: BPE with SentencePiece's space marks and a start token."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    backend = Tokenizer(models.BPE())
    if kind == "bytes":
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    else:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        backend.decoder = decoders.Metaspace(prepend_scheme="first")
        backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
        alphabet = [*map(chr, range(33, 127)), *"\n\u200b‹›é点🙂"]
    corpus = [f" {row.text} {row.intent} Utterance: Intent Domain Slots Arguments with Other" for row in EXAMPLES]
    trainer = trainers.BpeTrainer(special_tokens=["<s>", "</s>"], initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator(corpus, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")


def create_model(model_type, vocab_size, **overrides):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 256,
    }
    if model_type == "gpt2":
        sizes |= {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    elif model_type == "opt":
        sizes |= {"ffn_dim": 128, "word_embed_proj_dim": 64, "dropout": 0.0}
    else:
        sizes |= {"intermediate_size": 128, "num_key_value_heads": 2, "head_dim": 16}
    token_options = {"vocab_size": vocab_size, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **sizes | token_options | overrides))


def save_model(directory, model_type, **overrides):
    tokenizer = create_tokenizer()
    tokenizer.save_pretrained(directory)
    create_model(model_type, **{"vocab_size": len(tokenizer)} | overrides).save_pretrained(directory)
    return directory


def save_encoder(directory, seed=0):
    import json

    import torch
    from transformers import RobertaConfig, RobertaModel, RobertaTokenizer

    bpe = json.loads(create_tokenizer().backend_tokenizer.to_str())["model"]
    tokenizer = RobertaTokenizer(vocab=bpe["vocab"], merges=list(map(tuple, bpe["merges"])), model_max_length=64)
    tokenizer.save_pretrained(directory)
    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    RobertaModel(
        RobertaConfig(
            vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, max_position_embeddings=1024, **sizes
        )
    ).save_pretrained(directory)
    return directory


def save_bert(directory, **overrides):
    """A BERT whose WordPiece vocabulary has every ASCII character, and the words of `EXAMPLES`."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    characters = [character for character in map(chr, range(33, 127)) if not character.isupper()]
    words = sorted({word for example in EXAMPLES for word in example.words} - set(characters))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{part}" for part in characters), *words]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(tokens), **sizes | dropout | overrides)).save_pretrained(directory)
    return directory


def save_entailment_model(directory):
    """A classifier that gives entailment a probability of 0.99 for any pair."""
    import torch
    from transformers import RobertaForSequenceClassification

    id2label = dict(enumerate(["contradiction", "ENTAILMENT", "neutral"]))
    classifier = RobertaForSequenceClassification.from_pretrained(save_encoder(directory), id2label=id2label)
    with torch.no_grad():
        classifier.classifier.out_proj.weight.zero_()
        classifier.classifier.out_proj.bias.copy_(torch.tensor([0.005, 0.99, 0.005]).log())
    classifier.save_pretrained(directory)
    return directory


def save_paraphraser(directory, kind, paraphrases):
    """A `chat` or `seq2seq` model that has memorized `paraphrases`."""
    import torch
    from transformers import AutoModelForSeq2SeqLM, T5Config

    from axolotl_ppcl.perturb.paraphraser import Paraphraser

    tokenizer = create_tokenizer()
    if kind == "chat":
        tokenizer.chat_template = "{% for turn in messages[-3:] %}{{ turn.content }}</s>{% endfor %}"
        model = create_model("llama", len(tokenizer))
    else:
        torch.manual_seed(0)
        sizes = {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 1, "num_heads": 4, "dropout_rate": 0.0}
        model = AutoModelForSeq2SeqLM.from_config(
            T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
        )
    tokenizer.save_pretrained(directory)
    model.save_pretrained(directory)
    encode_prompt = Paraphraser(str(directory), "{text}", 1.0)._tokens
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    for text, paraphrase in list(paraphrases.items()) * 60:
        prompt, response = encode_prompt(text), tokenizer.encode(paraphrase + "</s>")
        inputs, labels = (prompt + response, [-100] * len(prompt) + response) if kind == "chat" else (prompt, response)
        model(torch.tensor([inputs]), labels=torch.tensor([labels])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(directory)
    return directory


def save_wordnet(directory):
    """A few synsets in WordNet's own file format, as Debian ships it: without `lexnames`."""
    synsets = {
        ("noun", "n"): ["book volume", "child kid", "song tune", "alarm siren alert", "coat jacket"],
        ("verb", "v"): ["book reserve", "buy purchase", "be exist", "wake rouse"],
        ("adj", "a"): ["cheap inexpensive", "big large"],
        ("adv", "r"): ["quickly rapidly"],
    }
    directory.mkdir(parents=True)
    for (name, letter), groups in synsets.items():
        data, offsets = "  1 licence\n", defaultdict(list)
        for words in map(str.split, groups):
            for word in words:
                offsets[word].append(f"{len(data):08d}")
            lemmas = " ".join(f"{word} 0" for word in words)
            data += f"{len(data):08d} 03 {letter} {len(words):02x} {lemmas} 000 | gloss\n"
        index = [
            f"{word} {letter} {len(word_offsets)} 0 {len(word_offsets)} 0 {' '.join(word_offsets)}\n"
            for word, word_offsets in sorted(offsets.items())
        ]
        (directory / f"data.{name}").write_text(data)
        (directory / f"index.{name}").write_text("".join(index))
        (directory / f"{name}.exc").write_text("")
    return directory


def create_codec(strategy="echo", label_tokens=True, examples=EXAMPLES, tokenizer_kind="bytes"):
    from axolotl_ppcl.data import Labels
    from axolotl_ppcl.prompt_strategies import import_format_class
    from axolotl_ppcl.prompt_strategies.codec import Codec

    module = strategy if "." in strategy else f"axolotl_ppcl.prompt_strategies.{strategy}"
    prompt_format = import_format_class(module)(Labels.from_examples(examples), label_tokens, sentinel_count=6)
    tokenizer = create_tokenizer(tokenizer_kind)
    tokenizer.add_tokens(list(prompt_format.added_tokens))
    return Codec(prompt_format, tokenizer)


PAPER_STRATEGIES = [
    f"{layout}_{slot_style}" for layout in ("simple", "structured") for slot_style in ("tag", "sentinel", "extractive")
]
STRATEGIES = ["echo", *PAPER_STRATEGIES, "prompt_strategies.bracketed"]
