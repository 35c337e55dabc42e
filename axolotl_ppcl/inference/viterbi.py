"""The most probable BIO tag sequence in which every `I-` tag continues a span of its own slot."""

import numpy as np


def decode_bio_path(tag_logits: np.ndarray) -> list[int]:
    """Return the tag index of each word.

    Args:
        tag_logits: [word_count, tag_count] In the order `O`, and then `B-` and `I-` of each slot. So an `I-` tag has
            a positive even index, and may follow only itself or the tag before it.
    """
    path: list[int] = tag_logits.argmax(-1).tolist()
    if all(tag == 0 or tag % 2 or previous in (tag, tag - 1) for previous, tag in zip([0, *path], path, strict=False)):
        return path
    inside_tags = np.arange(2, tag_logits.shape[1], 2)
    # The utterance starts as if after an `O`.
    scores, backpointers = np.full(tag_logits.shape[1], -np.inf), []
    scores[0] = 0
    for word_logits in tag_logits:
        predecessors = np.full(len(scores), scores.argmax())
        predecessors[inside_tags] = inside_tags - (scores[inside_tags - 1] >= scores[inside_tags])
        scores = scores[predecessors] + word_logits
        backpointers.append(predecessors)
    path = [int(scores.argmax())]
    for predecessors in backpointers[:0:-1]:
        path.append(int(predecessors[path[-1]]))
    return path[::-1]
