from axolotl_ppcl import Prediction
from axolotl_ppcl.data import Span
from axolotl_ppcl.inference.utterance import Utterance


def test_projected_spans_keep_their_confidences(codec):
    spans = (Span("a", 0, 1), Span("b", 1, 3), Span("c", 3, 4), Span("d", 4, 5))
    prediction = Prediction(("x", ",", "y", "!", "z"), spans, slot_confidences=(0.1, 0.2, 0.3, 0.4))
    aligned = Utterance.from_words(("x,", "y!", "z"), codec.format).align_prediction(prediction)
    assert ([span.label for span in aligned.spans], aligned.slot_confidences) == (["a", "b", "d"], (0.1, 0.2, 0.4))
