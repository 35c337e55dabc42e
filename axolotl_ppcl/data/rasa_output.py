"""Converting Rasa's `/model/parse` responses and `rasa test` results to the fields of a prediction."""

from typing import Any

from axolotl_ppcl.utils.errors import PPCLError

from .annotation import get_entity_label
from .fields import Fields
from .intents import read_intent
from .labels import Labels

_FALLBACK_INTENT = "nlu_fallback"
# Their entities, such as `time`, need no annotation in Rasa's training data.
_PRETRAINED_EXTRACTORS = ("DucklingEntityExtractor", "DucklingHTTPExtractor", "SpacyEntityExtractor")


def convert_rasa_output(fields: Fields, gold_labels: Labels) -> Fields:
    """Return `fields` with an intent name, `confidence`, `abstain` and disjoint `entities`, if it is Rasa's output."""
    # In the results of `rasa test`, `intent` and `entities` are the gold labels.
    if "intent_prediction" in fields:
        fields = fields | {"intent": fields["intent_prediction"], "entities": fields.get("predicted_entities")}
        if fields["entities"] is None and gold_labels.slots:
            raise PPCLError(
                "this result of `rasa test` has no predicted entities, but the gold rows have slots. "
                "Use the responses of /model/parse."
            )
    if isinstance(entities := fields.get("entities"), list) and "tags" not in fields:
        fields = fields | {"entities": _select_entities(entities, gold_labels)}
    if not isinstance(intent := fields.get("intent"), dict):
        return fields
    is_fallback = read_intent(fields) == _FALLBACK_INTENT
    if is_fallback:
        # The fallback's own confidence derives from the classifier's threshold, so it is not used.
        ranking = fields.get("intent_ranking")
        candidates = [item for item in ranking if isinstance(item, dict)] if isinstance(ranking, list) else []
        no_intent = {"name": _FALLBACK_INTENT, "confidence": 0.0}
        intent = next((item for item in candidates if item.get("name") != _FALLBACK_INTENT), no_intent)
    return {
        "confidence": intent.get("confidence"),
        "abstain": is_fallback,
        **fields,
        "intent": _resolve_retrieval_intent(read_intent({"intent": intent}), fields, gold_labels),
    }


def _resolve_retrieval_intent(name: str | None, fields: Fields, gold_labels: Labels) -> str | None:
    """Rasa predicts the intent `faq/hours` as `faq`, and a response selector has the full name."""
    selectors = fields.get("response_selector")
    if isinstance(selectors, dict) and name not in gold_labels.intents:
        match selectors.get(name, selectors.get("default")):
            case {"response": {"intent_response_key": str(full_name)}} if full_name.startswith(f"{name}/"):
                return full_name
    return name


def _select_entities(entities: list[Any], gold_labels: Labels) -> list[Any]:
    """Keep one of the entities that overlap, since each of a pipeline's extractors reports its own."""
    if not all(
        isinstance(entity, dict) and type(entity.get("start")) is type(entity.get("end")) is int for entity in entities
    ):
        # `read_structured_slots` reads the other layouts, and rejects the invalid ones.
        return entities

    def get_priority(entity: dict[str, Any]) -> tuple[bool, bool, int]:
        has_qualifier = bool(entity.get("role") or entity.get("group"))
        return get_entity_label(entity) in gold_labels.slots, has_qualifier, entity["end"] - entity["start"]

    selected: list[dict[str, Any]] = []
    for entity in sorted(entities, key=get_priority, reverse=True):
        if entity.get("extractor") in _PRETRAINED_EXTRACTORS and get_entity_label(entity) not in gold_labels.slots:
            continue
        if all(entity["end"] <= other["start"] or other["end"] <= entity["start"] for other in selected):
            selected.append(entity)
    return selected
