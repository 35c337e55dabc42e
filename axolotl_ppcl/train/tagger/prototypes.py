"""Clustering the trained encoder's embeddings of the training examples."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from random import Random

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from transformers import PreTrainedModel

from axolotl_ppcl.data import Example
from axolotl_ppcl.inference.prototypes import Prototypes
from axolotl_ppcl.modeling.encoder import run_encoder
from axolotl_ppcl.prompt_strategies.tagger import TaggerCodec

_EXAMPLES_PER_PROTOTYPE = 4
_MAX_EXAMPLES_PER_INTENT, _MAX_EXAMPLES = 100, 3000


def compute_prototypes(model: PreTrainedModel, codec: TaggerCodec, examples: Sequence[Example]) -> Prototypes:
    """Cluster a sample of each intent's `examples`. The forward passes are the same on every rank."""
    examples_by_intent = defaultdict(list)
    for example in examples:
        examples_by_intent[example.intent].append(example)
    sample_size = min(_MAX_EXAMPLES_PER_INTENT, max(_EXAMPLES_PER_PROTOTYPE, _MAX_EXAMPLES // len(examples_by_intent)))
    rng = Random(0)
    sample = [
        example for group in examples_by_intent.values() for example in rng.sample(group, min(len(group), sample_size))
    ]
    embeddings_by_intent = defaultdict(list)
    for index, output in run_encoder(model, [codec.encode_example(example)[0] for example in sample]):
        embeddings_by_intent[sample[index].intent].append(output.hidden_states.mean(0))
    # A run that diverged has NaN embeddings, and its predictions report that.
    centres = [_cluster_embeddings(normalize(np.nan_to_num(group))) for group in embeddings_by_intent.values()]
    return Prototypes(normalize(np.concatenate(centres)).astype(np.float32))


def _cluster_embeddings(embeddings: np.ndarray) -> np.ndarray:
    clustering = KMeans(max(1, len(embeddings) // _EXAMPLES_PER_PROTOTYPE), random_state=0)
    # Repeated utterances can leave fewer distinct points than clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return clustering.fit(embeddings).cluster_centers_
