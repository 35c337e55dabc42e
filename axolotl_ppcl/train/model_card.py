"""The README.md of a trained model."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from huggingface_hub import ModelCard, ModelCardData
from tabulate import tabulate

from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.utils.atomic import write_text

_FILE_NAME = "README.md"
_TEMPLATE = """---
{metadata}
---

# Intent classification and slot filling

Trained with Axolotl and axolotl-ppcl (Prompt Perturbation Consistency Learning), in the format `{strategy}`.

```python
from axolotl_ppcl import Predictor

Predictor("{model}").predict(["your text"])
```

## Scores

{scores}

## Labels

```json
{labels}
```
"""


def write_model_card(
    directory: Path,
    manifest: ModelManifest,
    base_model: str,
    scores: Mapping[str, float],
    hub_model_id: str | None = None,
) -> None:
    """Write a card with no local path, so `base_model` appears only if it is a Hub id.

    `scores` maps metric names to fractions, measured on held-out examples.
    """
    scores = {name: round(float(value), 4) for name, value in scores.items() if math.isfinite(value)}
    metadata = ModelCardData(
        base_model=None if Path(base_model).exists() else base_model,
        library_name="peft" if manifest.base_model else "transformers",
        tags=["axolotl", "axolotl-ppcl", "intent-classification", "slot-filling"],
        scores=scores,
    )
    rows = [(name, 100 * value) for name, value in scores.items()]
    labels = manifest.format.labels
    card = _TEMPLATE.format(
        metadata=metadata.to_yaml(),
        strategy=manifest.format.name,
        model=hub_model_id or "path/to/this/model",
        scores=tabulate(rows, ["On held-out examples", "%"], "github", floatfmt=".1f") if rows else "Not evaluated.",
        # In JSON a label has no line break, so it cannot close the code block.
        labels=json.dumps(
            {"intents": labels.intents, "slots": labels.slots, "domains": labels.domains}, ensure_ascii=False, indent=2
        ),
    )
    write_text(directory / _FILE_NAME, card)


def read_card_scores(directory: Path) -> dict[str, float]:
    """Return the `scores` of `write_model_card`, or none if `directory` has no such card."""
    path = directory / _FILE_NAME
    return ModelCard.load(path, ignore_metadata_errors=True).data.get("scores", {}) if path.is_file() else {}
