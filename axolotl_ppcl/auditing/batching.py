"""Intent prediction for many small groups of utterances."""

from collections.abc import Sequence
from itertools import islice

from axolotl_ppcl.data import Prediction
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.inference.protocols import IntentSlotModel
from axolotl_ppcl.utils.terminal import escape_control_characters


def predict_intents(
    model: IntentSlotModel, utterance_groups: Sequence[Sequence[Words]], progress_label: str
) -> list[list[Prediction]]:
    """Return predictions nested like `utterance_groups`. One call to `model` covers all, so groups share batches."""
    utterances = [words for group in utterance_groups for words in group]
    predictions = iter(model.answer(utterances, escape_control_characters(progress_label), intent_only=True))
    return [list(islice(predictions, len(group))) for group in utterance_groups]
