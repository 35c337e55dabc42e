"""The PPCL loss in plain autograd: the definition that the fused implementation is tested against.

Equation numbers refer to "Prompt Perturbation Consistency Learning for Robust Language Models" (Qiang et al., 2024).
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import linear

from axolotl_ppcl.modeling.lm_head.linear import LMHead, upcast_to_float32

from .targets import LossTargets


def compute_reference_loss(
    hidden_states: Tensor, head: LMHead, targets: LossTargets, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Compute `λ1·CE(clean) + λ2·CE(twin) + λ3·JS`, with the arguments and results of `compute_ppcl_loss`."""
    log_probs = _compute_logits(hidden_states, head).log_softmax(-1)
    token_weights = targets.token_weights.to(log_probs)
    cross_entropy = -token_weights * log_probs.gather(1, targets.target_ids[:, None]).squeeze(1)

    row_terms, start = [], 0
    for (clean_length, twin_length), is_pooled in zip(targets.lengths.tolist(), targets.is_pooled, strict=True):
        clean = slice(start, start + clean_length)
        twin = slice(clean.stop, clean.stop + twin_length)
        if is_pooled:
            # Eq. 3: the JS between the two responses' mean distributions.
            js = compute_js_divergence(*(_average_distributions(log_probs[side]) for side in (clean, twin)))
        else:
            # Eq. 2: the mean JS over aligned positions. It is 0 for a row that has none.
            is_in_row = (targets.aligned_positions[:, 0] >= clean.start) & (
                targets.aligned_positions[:, 0] < clean.stop
            )
            clean_positions, twin_positions = targets.aligned_positions[is_in_row].T
            pair_weights = token_weights[clean_positions]
            divergences = compute_js_divergence(log_probs[clean_positions], log_probs[twin_positions])
            js = (pair_weights * divergences).sum() / pair_weights.sum().clamp_min(1)
        row_terms.append(torch.stack([cross_entropy[clean].sum(), cross_entropy[twin].sum(), js]))
        start = twin.stop

    terms = torch.stack(row_terms)
    return (weights.to(terms) * terms).sum(), terms.detach()


def compute_js_divergence(log_p: Tensor, log_q: Tensor) -> Tensor:
    """Compute the Jensen-Shannon divergence `½·KL(p‖m) + ½·KL(q‖m)`, where `m = (p + q) / 2`, over the last axis."""
    log_m = torch.logaddexp(log_p, log_q) - math.log(2)
    return (log_p.exp() * (log_p - log_m) + log_q.exp() * (log_q - log_m)).sum(-1) / 2


def _average_distributions(log_probs: Tensor) -> Tensor:
    return log_probs.logsumexp(0) - math.log(len(log_probs))


def _compute_logits(hidden_states: Tensor, head: LMHead) -> Tensor:
    """`LMHead.compute_logits` works in place and ignores `trainable_rows`, so autograd cannot use it."""
    weight = head.weight
    if weight is not None and head.trainable_rows:
        token_ids, rows = head.trainable_rows
        weight = weight.index_copy(0, torch.tensor(token_ids, device=weight.device), rows.to(weight.dtype))
    logits = head.scale * upcast_to_float32(
        hidden_states if weight is None else linear(hidden_states, weight, head.bias)
    )
    return head.softcap * torch.tanh(logits / head.softcap) if head.softcap else logits
