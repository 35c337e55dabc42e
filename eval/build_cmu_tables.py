"""Rebuild the pronouncing dictionary and the bigram model in axolotl_ppcl/perturb/lexicons/cmu/.

    python -m eval.build_cmu_tables POCKETSPHINX_SOURCE/model/en-us

It reads two data files of PocketSphinx 5.1.1, which need not be installed. Other files give other twins for a seed.
"""

import gzip
import heapq
import re
from pathlib import Path

import click
import numpy as np

from axolotl_ppcl.perturb.lexicons.bigrams import BIGRAMS_PATH
from axolotl_ppcl.perturb.lexicons.pronunciation import PRONUNCIATIONS_PATH

DICTIONARY_ENTRY = re.compile(r"^([a-z]+(?:'[a-z]+)?)(?:\(\d+\))? (.+)$", re.MULTILINE)
VOCABULARY_SIZE = 12_000
# Other words under three letters are letters and abbreviations, which ASR seldom writes.
SHORT_WORDS = {
    *("a", "i", "am", "an", "as", "at", "be", "by", "do", "go", "he", "hi", "if", "in", "is"),
    *("it", "me", "my", "of", "oh", "or", "so", "to", "us", "we"),
}
CODE_BITS = 16
# The header of a Sphinx trigram trie. `codebooks[0]` holds the quantised bigram scores.
TRIE_HEADER_DTYPE = np.dtype(
    [("magic", "S20"), ("counts", "<u4", 3), ("quantisation", "<u4"), ("codebooks", "<f4", (3, 1 << CODE_BITS))]
)
UNIGRAM_DTYPE = np.dtype([("score", "<f4"), ("backoff", "<f4"), ("first_bigram", "<u4")])


def build_bigram_arrays(trie: bytes, candidate_words: list[str]) -> dict[str, np.ndarray]:
    """Return the arrays that `BigramModel` loads, for the `VOCABULARY_SIZE` most frequent of `candidate_words`."""
    header = np.frombuffer(trie, TRIE_HEADER_DTYPE, 1)[0]
    word_count, _, trigram_count = header["counts"].tolist()
    unigrams = np.frombuffer(trie, UNIGRAM_DTYPE, word_count + 1, TRIE_HEADER_DTYPE.itemsize)
    trie_ids = {word.decode("latin-1"): index for index, word in enumerate(trie.split(b"\0")[-word_count - 1 : -1])}
    vocabulary = heapq.nlargest(
        VOCABULARY_SIZE,
        (word for word in candidate_words if word in trie_ids),
        key=lambda word: int(unigrams["score"][trie_ids[word]]),
    )
    selected_ids = [trie_ids[word] for word in vocabulary]
    vocabulary_ids = np.full(word_count, -1)
    vocabulary_ids[selected_ids] = range(len(vocabulary))

    # Bigrams are grouped by their last word, and bit-packed: previous word, backoff code, score code, first trigram.
    id_bits, bigram_count = word_count.bit_length(), int(unigrams["first_bigram"][-1])
    record_bits = id_bits + 2 * CODE_BITS + trigram_count.bit_length()
    packed = np.frombuffer(trie, np.uint8, offset=TRIE_HEADER_DTYPE.itemsize + unigrams.nbytes)
    records = np.unpackbits(packed, count=bigram_count * record_bits, bitorder="little").reshape(bigram_count, -1)
    previous_ids = vocabulary_ids[read_bit_field(records, 0, id_bits)]
    word_ids = vocabulary_ids.repeat(np.diff(unigrams["first_bigram"]))
    is_selected = (previous_ids >= 0) & (word_ids >= 0)
    keys = (previous_ids * len(vocabulary) + word_ids)[is_selected]
    codes = read_bit_field(records, id_bits + CODE_BITS, CODE_BITS)[is_selected]
    return {
        "vocabulary": np.array(vocabulary),
        "unigram_scores": unigrams["score"][selected_ids],
        "backoff_scores": unigrams["backoff"][selected_ids],
        "score_codebook": header["codebooks"][0].astype(np.int32),
        "bigram_key_deltas": np.diff(np.sort(keys), prepend=0).astype(np.uint16),
        "bigram_score_codes": codes[keys.argsort()].astype(np.uint16),
    }


def read_bit_field(records: np.ndarray, offset: int, bit_count: int) -> np.ndarray:
    """Decode one little-endian integer from each row of `records`, the bits of shape (record_count, record_bits)."""
    return records[:, offset : offset + bit_count] @ (1 << np.arange(bit_count))


@click.command(help=__doc__)
@click.argument("model_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(model_directory: Path) -> None:
    entries = DICTIONARY_ENTRY.findall((model_directory / "cmudict-en-us.dict").read_text(encoding="utf-8"))
    lines = "".join(f"{word} {phones}\n" for word, phones in entries)
    PRONUNCIATIONS_PATH.write_bytes(gzip.compress(lines.encode(), mtime=0))
    words = [word for word in dict(entries) if len(word) > 2 or word in SHORT_WORDS]
    np.savez_compressed(BIGRAMS_PATH, **build_bigram_arrays((model_directory / "en-us.lm.bin").read_bytes(), words))


if __name__ == "__main__":
    main()
