"""A broad mixture of typing and ASR errors, for any language, and fast enough to sample at every training step."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import split_at_spaces
from axolotl_ppcl.perturb.edits import UNKNOWN_WORD, Edit, apply_edits, lowercase_words, match_case
from axolotl_ppcl.perturb.lexicons.neutral_words import find_neutral_words
from axolotl_ppcl.perturb.lexicons.restricted_words import is_obscene_word, is_protected_word
from axolotl_ppcl.perturb.lexicons.sound_alikes import get_frequent_words, sample_sound_alike
from axolotl_ppcl.perturb.twin import Candidate, SampleSeed

from . import is_english
from .context import KindContext
from .typo import MIN_WORD_LENGTH, is_typed_word, sample_typo


class NoiseMix(NamedTuple):
    # Each example draws its per-word error rate uniformly from this range.
    rate_range: tuple[float, float]
    # The relative weight of each operation, among those that apply to a word.
    weights: dict[str, float]
    # The fraction of typos that repeat a letter.
    repetition_fraction: float
    # The number of neutral words that insertions draw from.
    insertion_pool_size: int
    # The number of frequent English words that the data lacks, and that insertions also draw from.
    new_word_count: int


NOISE_MIX = NoiseMix(
    rate_range=(0.1, 0.6),
    weights={"typo": 20, "homophone": 55, "split": 3, "merge": 2, "deletion": 8, "insertion": 12, "unknown": 8},
    repetition_fraction=0.15,
    insertion_pool_size=30,
    new_word_count=100,
)
# People add whole phrases before and after a request.
_MAX_EDGE_INSERTION_LENGTH = 3
# The weight of each (source word count, new word count) among near-homophones.
_SOUND_ALIKE_SHAPES = {(1, 1): 60, (1, 2): 20, (2, 1): 10, (2, 2): 10}


def create_perturbation(context: KindContext) -> "WordNoisePerturbation":
    return WordNoisePerturbation(context)


class WordNoisePerturbation:
    def __init__(self, context: KindContext, mix: NoiseMix = NOISE_MIX) -> None:
        self.mix = mix
        examples_by_locale = defaultdict(list)
        for example in context.corpus:
            examples_by_locale[example.locale].append(example)
        label_words = context.label_words
        self.insertion_pools = {}
        for locale, examples in examples_by_locale.items():
            words = (word for word in find_neutral_words(examples) if is_typed_word(word) and _is_allowed_word(word))
            unlabelled_words = (word for word in words if word not in label_words)
            self.insertion_pools[locale] = list(islice(unlabelled_words, mix.insertion_pool_size))
            if is_english(locale):
                # Without these, every unfamiliar word in a twin would be a damaged one, and often part of a slot.
                known_words = label_words | {word for example in examples for word in lowercase_words(example.words)}
                new_words = (word for word in get_frequent_words() if word not in known_words)
                self.insertion_pools[locale] += islice(new_words, mix.new_word_count)

    def __call__(self, examples: Sequence[Example], sample_seed: SampleSeed) -> Iterator[Candidate]:
        for example in examples:
            insertion_pool = self.insertion_pools.get(example.locale, [])
            edits = _EditSampler(example, self.mix, insertion_pool, sample_seed.create_rng(example)).sample_edits()
            yield apply_edits(example, edits) if edits else "no word can change without changing the meaning"


class _EditSampler:
    """Samples the edits of one twin. Each operation returns an edit at a word index, or None if it does not apply."""

    def __init__(self, example: Example, mix: NoiseMix, insertion_pool: Sequence[str], rng: Random) -> None:
        self.words, self.mix, self.insertion_pool, self.rng = example.words, mix, insertion_pool, rng
        self.spans, self.is_english = example.spans, is_english(example.locale)
        self.span_indices: list[int | None] = [None] * len(self.words)
        for span_index, (_, start, end) in enumerate(example.spans):
            self.span_indices[start:end] = [span_index] * (end - start)
        # Deletions and unknown words leave more than half of the words, so that the intent stays recognizable.
        self.removal_budget = (len(self.words) - 1) // 2

    def sample_edits(self) -> list[Edit]:
        """Return edits that do not overlap: at least one, unless no operation applies to any word."""
        rate, word_count = self.rng.uniform(*self.mix.rate_range), len(self.words)
        edits: list[Edit] = []
        for index in range(word_count):
            is_selected = self.rng.random() < rate and not (edits and index < edits[-1].end)
            if is_selected and (edit := self._sample_edit(index)):
                edits.append(edit)
        if edits:
            return edits
        return list(islice(filter(None, map(self._sample_edit, self.rng.sample(range(word_count), word_count))), 1))

    def _sample_edit(self, index: int) -> Edit | None:
        weights = {name: weight for name, weight in self.mix.weights.items() if weight}
        while weights:
            [name] = self.rng.choices(list(weights), list(weights.values()))
            if (edit := _OPERATIONS[name](self, index)) and self._is_valid_edit(edit):
                self.removal_budget -= name in ("deletion", "unknown")
                return edit
            del weights[name]
        return None

    def _is_valid_edit(self, edit: Edit) -> bool:
        start, end, new_words = edit
        return (
            # No edit crosses a slot boundary.
            len(set(self.span_indices[start:end])) <= 1
            and not any(map(is_protected_word, lowercase_words(self.words[start:end])))
            and all(map(_is_allowed_word, lowercase_words(new_words)))
            # A CJK character is a word by itself, so it cannot be merged or repeated.
            and split_at_spaces(" ".join(new_words)) == tuple(new_words)
        )

    def sample_typo(self, index: int) -> Edit | None:
        word = self.words[index]
        if not is_typed_word(word):
            return None
        # A short slot value stays recognizable only if it keeps all its letters.
        min_length = 2 if self.span_indices[index] is None else MIN_WORD_LENGTH
        if len(word) >= min_length and self.rng.random() >= self.mix.repetition_fraction:
            return Edit(index, index + 1, [sample_typo(word, self.rng)])
        offset = self.rng.randrange(len(word))
        return Edit(index, index + 1, [word[: offset + 1] + word[offset:]])

    def sample_homophone(self, index: int) -> Edit | None:
        if not self.is_english:
            return None
        [shape] = self.rng.choices(list(_SOUND_ALIKE_SHAPES), list(_SOUND_ALIKE_SHAPES.values()))
        for old_count, new_count in (shape, (1, 1)):
            words = self.words[index : index + old_count]
            is_one_segment = len(set(self.span_indices[index : index + old_count])) == 1
            if is_one_segment and (new_words := sample_sound_alike(lowercase_words(words), new_count, self.rng)):
                return Edit(index, index + len(words), match_case(" ".join(new_words), words[0]))
        return None

    def sample_split(self, index: int) -> Edit | None:
        word = self.words[index]
        # A combining mark cannot start a word.
        offsets = [offset for offset in range(2, len(word) - 1) if word[offset].isalpha()]
        if not (offsets and is_typed_word(word)):
            return None
        offset = self.rng.choice(offsets)
        return Edit(index, index + 1, [word[:offset], word[offset:]])

    def merge_words(self, index: int) -> Edit | None:
        words = self.words[index : index + 2]
        return Edit(index, index + 2, ["".join(words)]) if len(words) == 2 and all(map(is_typed_word, words)) else None

    def delete_word(self, index: int) -> Edit | None:
        return Edit(index, index + 1, []) if self.removal_budget > 0 and self.span_indices[index] is None else None

    def sample_insertion(self, index: int) -> Edit | None:
        gap_index = index + self.rng.randrange(2)
        if not self.insertion_pool or any(start < gap_index < end for _, start, end in self.spans):
            return None
        is_at_edge = gap_index in (0, len(self.words))
        word_count = self.rng.randint(1, _MAX_EDGE_INSERTION_LENGTH) if is_at_edge else 1
        return Edit(gap_index, gap_index, self.rng.choices(self.insertion_pool, k=word_count))

    def mask_word(self, index: int) -> Edit | None:
        is_maskable = self.removal_budget > 0 and is_typed_word(self.words[index])
        return Edit(index, index + 1, [UNKNOWN_WORD]) if is_maskable else None


_OPERATIONS: dict[str, Callable[[_EditSampler, int], Edit | None]] = {
    "typo": _EditSampler.sample_typo,
    "homophone": _EditSampler.sample_homophone,
    "split": _EditSampler.sample_split,
    "merge": _EditSampler.merge_words,
    "deletion": _EditSampler.delete_word,
    "insertion": _EditSampler.sample_insertion,
    "unknown": _EditSampler.mask_word,
}


def _is_allowed_word(word: str) -> bool:
    return not (is_protected_word(word) or is_obscene_word(word))
