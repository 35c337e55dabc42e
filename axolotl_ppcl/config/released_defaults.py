"""The canonical form of a `ppcl:` block, which `training.json` hashes.

It leaves out each key whose value is the default that the key was first released with. So a new key changes no stored
hash, and a new default does: a model that was trained with the old default no longer matches its recipe.
"""

from typing import Any

from pydantic import BaseModel

from axolotl_ppcl.perturb import PerturbationConfig

from .ppcl import GroupDROConfig, PPCLConfig

# By recipe key, in canonical form. Add an entry for each new key, and never edit one.
RELEASED_DEFAULTS: dict[type[BaseModel], dict[str, Any]] = {
    PPCLConfig: {
        "perturbations": [{"kind": "oronym"}, {"kind": "synonym"}],
        "twins_per_row": 1,
        "fresh_twins": False,
        "lambda_clean": 1.0,
        "lambda_perturbed": 1.0,
        "lambda_js": 1.0,
        "intent_weight": 1,
        "js_pairing": "auto",
        "label_tokens": None,
        "group_dro": None,
        "out_of_scope": None,
    },
    GroupDROConfig: {"by": "intent", "step_size": 0.01, "max_weight": 4.0},
    PerturbationConfig: {
        "weight": 1.0,
        "attempts": 4,
        "max_words": 3,
        "min_bertscore": None,
        "bertscore_model": "FacebookAI/roberta-large",
        "bertscore_layer": None,
        "min_entailment": None,
        "entailment_model": "cross-encoder/nli-deberta-v3-base",
        "wordnet": None,
        "paraphrase_model": "HuggingFaceTB/SmolLM2-360M-Instruct",
        "prompt": None,
        "temperature": 0.8,
        "across_intents": False,
        "path": None,
        "encoding": "utf-8",
        "columns": {},
    },
}


def canonicalize_config(config: BaseModel) -> dict[str, Any]:
    """Return the values of `config` that differ from `RELEASED_DEFAULTS`, by recipe key.

    The key of a renamed field is its alias. A key without an entry is compared with its current default.
    """
    released_defaults = RELEASED_DEFAULTS.get(type(config), {})
    changed_values = {}
    for name, field in type(config).model_fields.items():
        key, value = field.alias or name, _canonicalize_value(getattr(config, name))
        if value != released_defaults.get(key, _canonicalize_value(field.default)):
            changed_values[key] = value
    return changed_values


def _canonicalize_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_canonicalize_value, value))
    return canonicalize_config(value) if isinstance(value, BaseModel) else value
