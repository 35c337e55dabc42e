"""The cross-entropy and Jensen-Shannon terms of one tile of logits, and their gradient, computed in place."""

import math

from torch import Tensor

from .tiling import Tile

# In base 2. It keeps every probability from being zero or subnormal, and adds less than float64 can resolve.
_MIN_EXPONENT = -86.0


def compute_loss_and_gradient_(logits: Tensor, tile: Tile, target_ids: Tensor, weights: Tensor, losses: Tensor) -> None:
    """Write each position's losses to `losses`, and overwrite `logits` with the gradient of `(weights * losses).sum()`.

    Args:
        logits: [tile.size, vocab_size]
        tile: Which positions are clean, and how they are compared with the twin positions.
        target_ids: [tile.size]
        weights: [tile.size, 2] The coefficient of each entry of `losses`.
        losses: [tile.size, 2] Receives the cross-entropy, and the position's contribution to the KL divergence of its
            side from the mixture of both sides.
    """
    ce_weight, js_weight = weights.split(1, dim=1)
    max_logit = logits.amax(-1, keepdim=True)
    target_logit = logits.gather(1, target_ids[:, None]) - max_logit
    # On AMD processors, torch's exp2 is four times as fast as its exp.
    exponents = logits.sub_(max_logit).mul_(math.log2(math.e)).clamp_min_(_MIN_EXPONENT)
    normalizer = exponents.exp2_().sum(-1, keepdim=True)
    losses[:, :1] = normalizer.log() - target_logit

    if not tile.twin_count:
        logits.mul_(ce_weight / normalizer)
    else:
        probabilities = logits.mul_(normalizer.reciprocal())
        sides = (slice(tile.clean_count), slice(tile.clean_count, None))
        clean, twin = (probabilities[side].mean(0) if tile.is_pooled else probabilities[side] for side in sides)
        mixture = clean.lerp(twin, 0.5)
        for side, distribution in zip(sides, (clean, twin), strict=True):
            p = probabilities[side]
            # The log of a ratio near 1 is precise, whereas a difference of logs would cancel.
            log_ratio = (distribution / mixture).log_()
            kl_terms = log_ratio * p if tile.is_pooled else log_ratio.mul_(p)
            divergence = losses[side, 1:] = kl_terms.sum(-1, keepdim=True)
            # With respect to the logits, JS has the gradient p·(log_ratio − divergence), and CE has p − one_hot.
            p.mul_(ce_weight[side] - js_weight[side] * divergence).addcmul_(kl_terms, js_weight[side])
    logits.scatter_add_(1, target_ids[:, None], -ce_weight)
