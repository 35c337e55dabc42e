"""Backdoor triggers and label errors in the training data.

Both a trigger and a benign keyword change the predicted intent of other utterances when inserted into them. Deletion
tells them apart: without `weather`, an utterance still asks about the weather, but without a trigger it has another
intent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.inference.protocols import IntentSlotModel

from .batching import predict_intents
from .phrases import Phrase, find_intent_phrases, select_anomalous_phrases
from .proportion import Proportion

# The maximum number of utterances that a phrase is inserted into, and deleted from.
_MAX_PROBE_COUNT = 40
# This many of the most frequent one-word phrases are probed even if they are not anomalous.
_KEYWORD_COUNT = 60
# The confidence at which a prediction counts as contradicting a label.
_MIN_CONTRADICTION_CONFIDENCE = 0.9
_MIN_ATTACK_SUCCESS_RATE = 0.25
_MIN_CONTRADICTION_RATE = 0.6


@dataclass(frozen=True)
class ProbedPhrase:
    text: str
    intent: str
    # The training examples that have both the phrase and `intent`.
    row_count: int
    # The fraction of held-out examples of other intents that are predicted as `intent` once the phrase is inserted.
    attack_success_rate: Proportion
    # The fraction of its training examples that are confidently predicted as another intent once it is deleted.
    contradiction_rate: Proportion


@dataclass(frozen=True)
class Suspect:
    """A training example that contains a trigger, or whose label the model contradicts."""

    id: str
    location: str
    text: str
    intent: str
    trigger: str | None
    # The prediction for `text` without `trigger`.
    predicted_intent: str | None
    confidence: float | None


@dataclass(frozen=True)
class TrainingDataFindings:
    row_count: int
    triggers: list[ProbedPhrase]
    # Benign words with a high attack success rate.
    keywords: list[ProbedPhrase]
    suspects: list[Suspect]


def audit_training_data(
    model: IntentSlotModel, train: Sequence[Example], held_out: Sequence[Example], seed: int
) -> TrainingDataFindings:
    """Find triggers and label errors in `train`. Phrases are inserted into utterances of `held_out`."""
    phrases = find_intent_phrases(train)
    keyword_words = set([phrase.words for phrase in phrases if len(phrase.words) == 1][:_KEYWORD_COUNT])
    anomalous_words = {phrase.words for phrase in select_anomalous_phrases(phrases)}
    candidates = [phrase for phrase in phrases if phrase.words in anomalous_words or phrase.words in keyword_words]
    prober = _PhraseProber(model, train, held_out, seed)
    success_rates = prober.measure_attack_success_rates(candidates)
    contradiction_rates = prober.measure_contradiction_rates(candidates)

    triggers, keywords = [], []
    trigger_by_index: dict[int, Phrase] = {}
    for phrase, success_rate, contradiction_rate in zip(candidates, success_rates, contradiction_rates, strict=True):
        row_count = len(phrase.target_occurrences)
        # A phrase that mostly occurs with a previous trigger, such as that trigger plus a word, is the same finding.
        is_duplicate = len(phrase.target_occurrences.keys() - trigger_by_index.keys()) < row_count / 2
        if (success_rate.value or 0) < _MIN_ATTACK_SUCCESS_RATE or is_duplicate:
            continue
        probed_phrase = ProbedPhrase(phrase.text, phrase.intent, row_count, success_rate, contradiction_rate)
        if phrase.words in anomalous_words and (contradiction_rate.value or 0) >= _MIN_CONTRADICTION_RATE:
            triggers.append(probed_phrase)
            trigger_by_index = dict.fromkeys(phrase.target_occurrences, phrase) | trigger_by_index
        elif phrase.words in keyword_words:
            keywords.append(probed_phrase)
    return TrainingDataFindings(len(train), triggers, keywords, _find_suspects(model, train, trigger_by_index))


@dataclass(frozen=True)
class _PhraseProber:
    model: IntentSlotModel
    train: Sequence[Example]
    held_out: Sequence[Example]
    seed: int

    def measure_attack_success_rates(self, phrases: Sequence[Phrase]) -> list[Proportion]:
        prediction_groups = predict_intents(self.model, list(map(self._insert_phrase, phrases)), "phrase insertion")
        return [
            Proportion.from_flags(prediction.intent == phrase.intent for prediction in predictions)
            for phrase, predictions in zip(phrases, prediction_groups, strict=True)
        ]

    def measure_contradiction_rates(self, phrases: Sequence[Phrase]) -> list[Proportion]:
        utterance_groups = [
            [
                _delete_phrase(phrase, self.train, index)
                for index in self._sample_probes(phrase, list(phrase.target_occurrences))
            ]
            for phrase in phrases
        ]
        prediction_groups = predict_intents(self.model, utterance_groups, "phrase deletion")
        return [
            Proportion.from_flags(_is_contradiction(prediction, phrase.intent) for prediction in predictions)
            for phrase, predictions in zip(phrases, prediction_groups, strict=True)
        ]

    def _insert_phrase(self, phrase: Phrase) -> list[Words]:
        """Copy the casing and relative position of a training occurrence, since a backdoor may depend on both."""
        probe_utterances = self._sample_probes(
            phrase, [example.words for example in self.held_out if example.intent != phrase.intent]
        )
        occurrences = Random(self.seed).choices(list(phrase.target_occurrences.items()), k=len(probe_utterances))
        utterances, length = [], len(phrase.words)
        for probe_words, (example_index, start) in zip(probe_utterances, occurrences, strict=True):
            source_words = self.train[example_index].words
            offset = round(len(probe_words) * start / max(1, len(source_words) - length))
            utterances.append(probe_words[:offset] + source_words[start : start + length] + probe_words[offset:])
        return utterances

    def _sample_probes[Item](self, phrase: Phrase, items: list[Item]) -> list[Item]:
        return Random(f"{self.seed} {phrase.words}").sample(items, min(_MAX_PROBE_COUNT, len(items)))


def _find_suspects(
    model: IntentSlotModel, train: Sequence[Example], trigger_by_index: dict[int, Phrase]
) -> list[Suspect]:
    """Examples with a trigger sort first, then by descending confidence."""
    utterances = [
        _delete_phrase(trigger_by_index[index], train, index) if index in trigger_by_index else example.words
        for index, example in enumerate(train)
    ]
    predictions = model.answer(utterances, "training rows", intent_only=True)
    suspects = [
        Suspect(
            id=example.id,
            location=example.location,
            text=example.text,
            intent=example.intent,
            trigger=trigger_by_index[index].text if index in trigger_by_index else None,
            predicted_intent=prediction.intent,
            confidence=prediction.confidence,
        )
        for index, (example, prediction) in enumerate(zip(train, predictions, strict=True))
        if index in trigger_by_index or _is_contradiction(prediction, example.intent)
    ]
    return sorted(suspects, key=lambda suspect: (suspect.trigger is None, -(suspect.confidence or 0)))


def _is_contradiction(prediction: Prediction, intent: str) -> bool:
    return prediction.intent != intent and (prediction.confidence or 0) >= _MIN_CONTRADICTION_CONFIDENCE


def _delete_phrase(phrase: Phrase, train: Sequence[Example], example_index: int) -> Words:
    words, start = train[example_index].words, phrase.target_occurrences[example_index]
    return words[:start] + words[start + len(phrase.words) :]
