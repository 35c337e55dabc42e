"""Simulate active learning with the selection of `ppcl suggest`, against uncertainty alone and random selection.

    python -m eval.suggest DATA

The learner is a linear probe on a frozen encoder. It starts from two train rows per intent. The other train rows and
the dev rows are the unlabelled pool, and accuracy is measured on the test rows that repeat none of those.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click
import numpy as np
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from axolotl_ppcl import Example, read_examples
from axolotl_ppcl.data.training_hashes import hash_utterance, hash_utterances
from axolotl_ppcl.data.words import join_words
from axolotl_ppcl.modeling.batching import batch_by_length
from axolotl_ppcl.workflows.suggestion.selection import compute_uncertainty, select_diverse_texts
from axolotl_ppcl.workflows.training.settings import ENGLISH_MODEL

from .record import save_result

INITIAL_ROWS_PER_INTENT = 2
ROUND_COUNT, ROWS_PER_ROUND = 3, 100
L2_PENALTY = 0.01

# From the pool's texts and uncertainties to the indices of the rows to label.
type Selector = Callable[[Sequence[str], np.ndarray, np.random.Generator], Sequence[int] | np.ndarray]

SELECTORS: dict[str, Selector] = {
    "random": lambda texts, _, rng: rng.choice(len(texts), ROWS_PER_ROUND, replace=False),
    "uncertainty": lambda _, uncertainties, __: np.argsort(-uncertainties)[:ROWS_PER_ROUND],
    "suggest": lambda texts, uncertainties, _: select_diverse_texts(texts, uncertainties, ROWS_PER_ROUND),
}


class EmbeddedRows(NamedTuple):
    texts: np.ndarray
    embeddings: np.ndarray
    intents: np.ndarray


@torch.inference_mode()
def embed_examples(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, examples: Sequence[Example]
) -> EmbeddedRows:
    texts = [join_words(example.words) for example in examples]
    sequences, embeddings = tokenizer(texts)["input_ids"], np.zeros((len(texts), model.config.hidden_size), np.float32)
    for indices in map(list, batch_by_length(sequences, 64)):
        embeddings[indices] = model(torch.tensor([sequences[index] for index in indices])).last_hidden_state.mean(1)
    return EmbeddedRows(np.array(texts), normalize(embeddings), np.array([example.intent for example in examples]))


def simulate_rounds(
    rows: EmbeddedRows, train_count: int, test: EmbeddedRows, select: Selector, seed: int
) -> list[float]:
    """Return the test accuracy before any round and after each. The initial rows are among the first `train_count`."""
    rng, train_intents = np.random.default_rng(seed), rows.intents[:train_count]
    is_labelled = np.zeros(len(rows.texts), bool)
    for intent in np.unique(train_intents):
        is_labelled[rng.permutation(np.flatnonzero(train_intents == intent))[:INITIAL_ROWS_PER_INTENT]] = True
    accuracies = []
    while True:
        probe = LogisticRegression(alpha=L2_PENALTY, max_iter=200)
        probe.fit(rows.embeddings[is_labelled], rows.intents[is_labelled])
        accuracies.append(probe.score(test.embeddings, test.intents))
        if len(accuracies) > ROUND_COUNT:
            return accuracies
        pool = np.flatnonzero(~is_labelled)
        confidences = np.sort(probe.predict_proba(rows.embeddings[pool]))[:, ::-1]
        uncertainties = np.array(list(map(compute_uncertainty, confidences)))
        is_labelled[pool[select(rows.texts[pool].tolist(), uncertainties, rng)]] = True


def summarize_seeds(values: np.ndarray) -> list[dict[str, Any]]:
    """Return the mean and the 95% t interval of each column of `values`, whose shape is [seed_count, round_count]."""
    margins = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return [
        {"value": float(mean), "interval": [float(mean - margin), float(mean + margin)]}
        for mean, margin in zip(values.mean(0), margins, strict=True)
    ]


@click.command(help=__doc__)
@click.argument("data")
@click.option("--encoder", default=ENGLISH_MODEL, show_default=True)
@click.option("--seeds", "seed_count", type=click.IntRange(min=2), default=20, show_default=True)
def main(data: str, encoder: str, seed_count: int) -> None:
    train, dev, test = (read_examples(data, split) for split in ("train", "dev", "test"))
    seen_hashes = hash_utterances(train + dev)
    test = [example for example in test if hash_utterance(example.text) not in seen_hashes]
    model, tokenizer = AutoModel.from_pretrained(encoder).eval(), AutoTokenizer.from_pretrained(encoder)
    rows, test_rows = (embed_examples(model, tokenizer, examples) for examples in (train + dev, test))
    accuracies = {
        name: np.array([simulate_rounds(rows, len(train), test_rows, select, seed) for seed in range(seed_count)])
        for name, select in SELECTORS.items()
    }
    result = {
        "encoder": encoder,
        "seeds": seed_count,
        "rows": {"train": len(train), "dev": len(dev), "test": len(test)},
        "added_rows": [index * ROWS_PER_ROUND for index in range(ROUND_COUNT + 1)],
        "intent_accuracy": {name: summarize_seeds(values) for name, values in accuracies.items()},
        "gain_over": {
            name: summarize_seeds(accuracies["suggest"] - accuracies[name]) for name in ("random", "uncertainty")
        },
    }
    save_result("suggest", result, f"python -m eval.suggest DATA --encoder {encoder} --seeds {seed_count}")


if __name__ == "__main__":
    main()
