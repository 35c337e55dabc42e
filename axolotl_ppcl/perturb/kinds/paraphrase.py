"""Model-generated paraphrases, accepted only if they contain exactly the source's slot values."""

from collections import Counter
from collections.abc import Iterator, Sequence

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Words, join_words, split_words
from axolotl_ppcl.perturb.config import PerturbationConfig
from axolotl_ppcl.perturb.edits import lowercase_words
from axolotl_ppcl.perturb.inference_cache import BatchInference, InferenceCache
from axolotl_ppcl.perturb.projection import project_slots
from axolotl_ppcl.perturb.twin import Candidate, SampleSeed

from .casing import convert_to_lower, convert_to_upper
from .context import KindContext
from .punctuation import SENTENCE_MARKS

# Increment this when the prompts or the sampling of `Paraphraser` change, to invalidate the cached paraphrases.
_PARAPHRASER_REVISION = 1
_MAX_NGRAM_LENGTH = 4
_QUOTATION_MARKS = set('"“”')


class ParaphrasePerturbation:
    def __init__(self, config: PerturbationConfig, examples: Sequence[Example]) -> None:
        settings = (config.prompt, config.temperature, _PARAPHRASER_REVISION)
        self.cache = InferenceCache("paraphrase", _load_paraphraser, config.paraphrase_model, *settings)
        self.slot_values = _collect_slot_values([example.retokenize_words() for example in examples])

    def __call__(self, examples: Sequence[Example], sample_seed: SampleSeed) -> Iterator[Candidate]:
        paraphrases = self.cache([(join_words(example.words), str(sample_seed)) for example in examples])
        return map(self.build_candidate, examples, paraphrases)

    def build_candidate(self, example: Example, paraphrase: str) -> Candidate:
        """Return the twin of `example` with the text `paraphrase`, or the reason to reject it."""
        source = example.retokenize_words()
        words = _match_style(paraphrase, source.words, source.locale)
        if not _extract_alphanumerics(words) or "\n" in paraphrase:
            return "the model gave no single finished sentence"
        if _extract_alphanumerics(words) == _extract_alphanumerics(source.words):
            return "it is the same as its source"
        twin = project_slots(example, words)
        if source.slots_known and Counter(_extract_slots(twin.example)) != Counter(_extract_slots(source)):
            return "it loses a slot value"
        if self._count_slot_values(words) - self._count_slot_values(source.words):
            return "it adds a slot value"
        return twin

    def _count_slot_values(self, words: Words) -> Counter[Words]:
        """Count the n-grams that are slot values in the data, and the words that contain a digit."""
        return Counter(
            ngram
            for ngram in _iterate_ngrams(words)
            if ngram in self.slot_values or (len(ngram) == 1 and any(map(str.isdigit, ngram[0])))
        )


def create_perturbation(context: KindContext) -> ParaphrasePerturbation:
    return ParaphrasePerturbation(context.config, context.examples)


def _collect_slot_values(examples: Sequence[Example]) -> set[Words]:
    """Return the phrases that are labelled as a slot in at least half of their occurrences."""
    slot_counts = Counter(value for example in examples for _, value in _extract_slots(example))
    ngrams = (ngram for example in examples for ngram in _iterate_ngrams(example.words))
    occurrence_counts = Counter(ngram for ngram in ngrams if ngram in slot_counts)
    return {value for value, count in slot_counts.items() if 2 * count >= occurrence_counts[value]}


def _extract_slots(example: Example) -> list[tuple[str, Words]]:
    return [(label, lowercase_words(example.words[start:end])) for label, start, end in example.spans]


def _iterate_ngrams(words: Words) -> Iterator[Words]:
    words = lowercase_words(words)
    for length in range(1, _MAX_NGRAM_LENGTH + 1):
        yield from (words[start : start + length] for start in range(len(words) - length + 1))


def _extract_alphanumerics(words: Words) -> list[str]:
    return [character for character in "".join(words).casefold() if character.isalnum()]


def _match_style(text: str, source_words: Words, locale: str | None) -> Words:
    """Split `text` into words with the source's case and punctuation, since changing those is a second perturbation."""
    source_text = " ".join(source_words)
    has_sentence_marks = not SENTENCE_MARKS.isdisjoint(source_words)
    removed_marks = (_QUOTATION_MARKS if has_sentence_marks else _QUOTATION_MARKS | SENTENCE_MARKS) - set(source_words)
    text = convert_to_lower(text, locale) if source_text.islower() else text
    words = [word for word in split_words(text) if word not in removed_marks]
    while words and words[-1] in SENTENCE_MARKS:
        words.pop()
    if source_text.isupper():
        words = [convert_to_upper(word, locale) for word in words]
    else:
        # The first word is skipped, since it may be capitalized only because it starts the sentence.
        cased_spellings = {word.lower(): word for word in source_words[1:] if word != word.lower()}
        words = [cased_spellings.get(word.lower(), word) for word in words]
    if words and source_words[0].istitle():
        words[0] = convert_to_upper(words[0][0], locale) + words[0][1:]
    return (*words, source_words[-1]) if source_words[-1] in SENTENCE_MARKS else tuple(words)


def _load_paraphraser(model_name: str, prompt: str | None, temperature: float, _revision: int) -> BatchInference[str]:
    from axolotl_ppcl.perturb.paraphraser import Paraphraser

    return Paraphraser(model_name, prompt, temperature)
