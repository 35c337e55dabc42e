"""The targets of the PPCL loss for one batch."""

from typing import NamedTuple

import torch
from torch import Tensor

LOSS_TERMS = ("ce_clean", "ce_perturbed", "js")


class LossTargets(NamedTuple):
    """Response positions are numbered row by row: a row's clean response, and then its twin's."""

    # [position_count] The target token of each position.
    target_ids: Tensor
    # [row_count, 2] The number of clean and of twin positions. The second is 0 for a row without a twin.
    lengths: Tensor
    # [pair_count, 2] The clean and twin positions that the paper's eq. 2 compares. No position is in two pairs.
    aligned_positions: Tensor
    # [row_count] Whether the paper's eq. 3 applies instead, which compares the two sides' mean distributions.
    is_pooled: Tensor
    # [position_count] Each position's weight in its cross-entropy and in eq. 2. Aligned positions have equal weights.
    token_weights: Tensor

    def count_terms(self) -> Tensor:
        """Return [row_count, 3]: each row's weighted clean and twin token counts, and 1 if it has a twin."""
        sequence_indices = torch.repeat_interleave(self.lengths.flatten(), output_size=len(self.target_ids))
        token_counts = self.token_weights.new_zeros(self.lengths.numel())
        token_counts.index_add_(0, sequence_indices, self.token_weights)
        return torch.column_stack([token_counts.view(-1, 2), self.lengths[:, 1] > 0])

    def compute_divisors(self) -> Tensor:
        """Return [row_count, 3]: each term's divisor, which is `count_terms` as if every row had a complete twin.

        Otherwise each missing twin would increase the weight of the other twins. A twin whose slots are unknown is
        truncated before the EOS token, so it also uses the token count of its clean response.
        """
        clean_counts, twin_counts, _ = self.count_terms().T
        last_token_ids = self.target_ids[self.lengths.flatten().cumsum(0) - 1].view(-1, 2)
        is_complete = (twin_counts > 0) & (last_token_ids[:, 0] == last_token_ids[:, 1])
        twin_divisors = twin_counts.where(is_complete, clean_counts)
        return torch.column_stack([clean_counts, twin_divisors, torch.ones_like(clean_counts)])
