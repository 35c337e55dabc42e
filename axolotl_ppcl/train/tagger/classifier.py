"""The classifier's initial weights: a previous tagger's, or else a linear probe on the frozen encoder.

A random classifier sends large, arbitrary gradients into the encoder, which few examples cannot repair (Kumar et al.
2022, "Fine-tuning can distort pretrained features").
"""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad
from transformers import PreTrainedModel

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.labels import split_label_words
from axolotl_ppcl.modeling.encoder import run_encoder
from axolotl_ppcl.prompt_strategies import tagger

_MAX_PROBE_EXAMPLES = 2000
_L2_PENALTY = 0.3
_MAX_ITERATIONS = 60


def compute_initial_classifier(
    model: PreTrainedModel,
    codec: tagger.TaggerCodec,
    examples: Sequence[Example],
    previous_format: tagger.Format | None,
) -> Tensor:
    """Return [class_count, hidden_size + 1]: the weights of each class, and then its bias.

    Args:
        model: The base model, as a token classifier.
        codec: The new model's format and tokenizer.
        examples: The training examples.
        previous_format: The format of `model`, if it is a tagger. A field with no new label keeps its weights.
    """
    previous_classes = previous_format.classes if previous_format else {}
    previous_rows = torch.column_stack([model.classifier.weight, model.classifier.bias]).detach().cpu()
    new_fields = {field for field, label in codec.format.classes if (field, label) not in previous_classes}
    features, class_indices = _extract_features(model, codec, examples) if new_fields else ({}, {})
    rows = []
    for field, class_slice in codec.format.class_slices.items():
        if field in new_fields and field in features:
            labels = torch.tensor(class_indices[field]) - class_slice.start
            rows.append(_fit_probe(np.stack(features[field]), labels, class_slice.stop - class_slice.start))
        elif field in new_fields:
            rows.append(previous_rows.new_zeros(class_slice.stop - class_slice.start, previous_rows.shape[1]))
        else:
            rows.append(previous_rows[[previous_classes[key] for key in list(codec.format.classes)[class_slice]]])
    return torch.cat(rows)


def _extract_features(
    model: PreTrainedModel, codec: tagger.TaggerCodec, examples: Sequence[Example]
) -> tuple[dict[str, list[np.ndarray]], dict[str, list[int]]]:
    """Return, by field, the classifier's input and the class index of each target in a sample of `examples`."""
    sample = Random(0).sample(examples, min(len(examples), _MAX_PROBE_EXAMPLES))
    sampled_intents = {example.intent for example in sample}
    sample += {example.intent: example for example in examples if example.intent not in sampled_intents}.values()
    encoded = list(map(codec.encode_example, sample))
    # An intent's name, such as `card_arrival`, is one more example of it.
    for class_index, intent in enumerate(codec.format.labels.intents):
        if words := split_label_words(intent)[:10]:
            encoded.append((codec.encode_words(words).input_ids, [tagger.TaggerTarget("intent", class_index)]))

    features, class_indices = defaultdict(list), defaultdict(list)
    for index, output in run_encoder(model, [input_ids for input_ids, _ in encoded]):
        for target in encoded[index][1]:
            states = output.hidden_states
            features[target.field].append(states.mean(0) if target.token_index is None else states[target.token_index])
            class_indices[target.field].append(target.class_index)
    return features, class_indices


@torch.enable_grad()
def _fit_probe(features: np.ndarray, labels: Tensor, class_count: int) -> Tensor:
    """Multinomial logistic regression. Unlike scikit-learn's, it has a row for each class, however few there are."""
    inputs = pad(torch.from_numpy(features), (0, 1), value=1.0)
    rows = inputs.new_zeros(class_count, inputs.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([rows], max_iter=_MAX_ITERATIONS, history_size=10, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = cross_entropy(inputs @ rows.T, labels) + _L2_PENALTY / 2 * rows.square().sum() / len(labels)
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    return rows.detach()
