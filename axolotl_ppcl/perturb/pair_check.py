"""Detection of pairs that are joined to the wrong source examples, as happens when row-number ids shift.

One pair with a low similarity to its source is no evidence, since ASR and paraphrasing produce those too. The checks
fail if consecutive pairs match the examples at a constant offset from their sources, if most pairs match examples of
other intents, or if pairs are no more similar to their sources than to random examples.
"""

from collections.abc import Sequence
from random import Random
from statistics import fmean
from typing import NamedTuple, NoReturn

from rapidfuzz.distance.Indel import normalized_similarity
from rapidfuzz.process import extract

from axolotl_ppcl.data import Example
from axolotl_ppcl.utils.errors import PPCLError

# A pair matches another example if their similarity reaches the minimum and exceeds its source's by the margin.
_MIN_SIMILARITY, _MIN_MARGIN = 0.6, 0.2
# A run of matches at one offset indicates a shift once the sum of margins, minus gap costs, reaches the minimum.
_MIN_SHIFT_SCORE, _GAP_COST = 0.9, 0.1
# Examples of one intent are often paraphrases of each other, so a match among them has a lower weight.
_SAME_INTENT_WEIGHT = 0.4
# A run that ends with the last pair cannot grow. It needs a lower score, but a close match at a small offset.
_TAIL_MIN_SHIFT_SCORE, _TAIL_MIN_SIMILARITY, _TAIL_MAX_OFFSET = 0.35, 0.8, 3
_MIN_MISMATCH_COUNT = 5
# A pair's rank is the fraction of other intents' examples that are no more similar than its source: 0.5 by chance.
_MIN_MEAN_RANK, _MIN_RANKED_COUNT, _MIN_COMPARISON_COUNT = 0.6, 30, 400
# Each probe is compared with every example, so a fixed count keeps the check linear in the size of the data.
_PROBE_COUNT, _TAIL_PROBE_COUNT, _WINDOW_SIZE = 64, 8, 20


class _Pair(NamedTuple):
    twin: Example
    text: str
    source_index: int
    source_similarity: float


class _Match(NamedTuple):
    pair: _Pair
    example_index: int
    similarity: float

    @property
    def margin(self) -> float:
        return self.similarity - self.pair.source_similarity

    @property
    def is_significant(self) -> bool:
        return self.similarity >= _MIN_SIMILARITY and self.margin >= _MIN_MARGIN


def check_pair_sources(examples: Sequence[Example], twins: Sequence[Example]) -> None:
    """Raise `PPCLError` if `twins` derive from other `examples` than their `source_id`s name. Ignores unknown ids."""
    checker = _PairChecker(examples, twins)
    checker.check_shift()
    checker.check_intents()
    checker.check_similarity()


class _PairChecker:
    def __init__(self, examples: Sequence[Example], twins: Sequence[Example]) -> None:
        # Restore the order of row numbers, which the validation split has changed.
        self.examples = sorted(examples, key=lambda example: (example.split or "", len(example.id), example.id))
        self.texts = list(map(_normalize_text, self.examples))
        index_by_split_and_id = {(example.split, example.id): index for index, example in enumerate(self.examples)}
        index_by_id = {example.id: index for index, example in enumerate(self.examples)}
        pairs: dict[tuple[int, str], _Pair] = {}
        for twin in twins:
            source_id, text = str(twin.source_id), _normalize_text(twin)
            index = index_by_split_and_id.get((twin.split, source_id), index_by_id.get(source_id))
            if index is not None and text and not _has_swapped_slot_values(twin, self.examples[index]):
                pairs[index, text] = _Pair(twin, text, index, normalized_similarity(text, self.texts[index]))
        self.pairs = [pairs[key] for key in sorted(pairs)]

    def check_shift(self) -> None:
        indices = range(len(self.pairs))
        least_similar_indices = sorted(indices, key=lambda index: self.pairs[index].source_similarity)[:_PROBE_COUNT]
        for index in sorted({*least_similar_indices, *indices[-_TAIL_PROBE_COUNT:]}):
            if match := self._find_better_match(self.pairs[index]):
                offset = match.example_index - match.pair.source_index
                window = self.pairs[max(0, index - _WINDOW_SIZE) : index + _WINDOW_SIZE]
                if run := self._find_shifted_run(window, offset):
                    self._raise_mismatch(run[0], f"The ids are off by {abs(offset)}")

    def check_intents(self) -> None:
        sample = _sample_probes(self.pairs)
        mismatches = [
            match for match in map(self._find_better_match, sample) if match and self._has_other_intent(match)
        ]
        source_count = len({match.pair.source_index for match in mismatches})
        if source_count >= _MIN_MISMATCH_COUNT and 2 * len(mismatches) > len(sample):
            evidence = f"{len(mismatches)} of {len(sample)} sampled pairs match a row of another intent"
            self._raise_mismatch(max(mismatches, key=lambda match: match.margin), evidence)

    def check_similarity(self) -> None:
        sample = _sample_probes(list({pair.source_index: pair for pair in self.pairs}.values()))
        if len(sample) < _MIN_RANKED_COUNT:
            return
        example_indices = _sample_probes(range(len(self.examples)))
        comparisons = [
            normalized_similarity(pair.text, self.texts[index]) <= pair.source_similarity
            for pair in sample
            for index in example_indices
            if self.examples[index].intent != self.examples[pair.source_index].intent
        ]
        if len(comparisons) >= _MIN_COMPARISON_COUNT and fmean(comparisons) < _MIN_MEAN_RANK:
            pair = min(sample, key=lambda pair: pair.source_similarity)
            self._raise_error(pair, ". The pairs are no closer to their rows than to random rows")

    def _find_better_match(self, pair: _Pair) -> _Match | None:
        if pair.source_similarity > 1 - _MIN_MARGIN:
            return None
        [(_, similarity, example_index)] = extract(pair.text, self.texts, scorer=normalized_similarity, limit=1)
        return match if (match := _Match(pair, example_index, similarity)).is_significant else None

    def _find_shifted_run(self, pairs: Sequence[_Pair], offset: int) -> list[_Match]:
        """Return the matches among `pairs` that indicate a shift by `offset` examples, or an empty list."""
        best_matches: dict[int, _Match] = {}
        for pair in pairs:
            if 0 <= (example_index := pair.source_index + offset) < len(self.examples):
                match = _Match(pair, example_index, normalized_similarity(pair.text, self.texts[example_index]))
                if example_index not in best_matches or match.margin > best_matches[example_index].margin:
                    best_matches[example_index] = match
        score, run = 0.0, []
        for match in best_matches.values():
            if match.is_significant:
                run.append(match)
                score += match.margin * (1 if self._has_other_intent(match) else _SAME_INTENT_WEIGHT)
            elif (score := score + min(match.margin, 0) - _GAP_COST) <= 0:
                score, run = 0.0, []
            if len(run) > 1 and score >= _MIN_SHIFT_SCORE:
                return run
        is_shifted_tail = (
            score >= _TAIL_MIN_SHIFT_SCORE
            and 0 < offset <= _TAIL_MAX_OFFSET
            and run[-1].pair.source_index == self.pairs[-1].source_index
            and any(match.similarity >= _TAIL_MIN_SIMILARITY for match in run)
        )
        return run if is_shifted_tail else []

    def _has_other_intent(self, match: _Match) -> bool:
        return self.examples[match.example_index].intent != self.examples[match.pair.source_index].intent

    def _raise_mismatch(self, match: _Match, evidence: str) -> NoReturn:
        description = _describe_example(self.examples[match.example_index])
        self._raise_error(match.pair, f", but matches {description}. {evidence}")

    def _raise_error(self, pair: _Pair, detail: str) -> NoReturn:
        raise PPCLError(
            f"{pair.twin.location}: these pairs' ids are not those of the clean rows. {pair.twin.text!r:.80} names "
            f"{_describe_example(self.examples[pair.source_index])}{detail}. Without an `id` column, ids are row "
            "numbers from 1, and change when rows are added, removed or sorted. Give the clean rows an `id` column, "
            "and correct or regenerate the pairs."
        )


def _describe_example(example: Example) -> str:
    return f"id {example.id!r} ({example.text!r:.80}, {example.location})"


def _sample_probes[Item](items: Sequence[Item]) -> list[Item]:
    return Random(0).sample(items, min(_PROBE_COUNT, len(items)))


def _normalize_text(example: Example) -> str:
    return "".join(example.words).casefold()


def _has_swapped_slot_values(twin: Example, source: Example) -> bool:
    """Such a twin is expected to match the example that supplied its values."""
    if "slot_value" in (twin.perturbation or ""):
        return True
    return bool(twin.spans) and twin.words != source.words and _mask_slots(twin) == _mask_slots(source)


def _mask_slots(example: Example) -> list[str]:
    tagged_words = zip(example.words, example.tags, strict=True)
    return [word if tag == "O" else tag for word, tag in tagged_words if not tag.startswith("I-")]
