"""GroupDRO: raising the loss weight of the groups whose loss stays high."""

import math

import torch
from accelerate import Accelerator
from torch import Tensor
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from axolotl_ppcl.config.ppcl import GroupDROConfig

from .interfaces import RowGroups

# The key under `stateful_callbacks` in trainer_state.json. It maps a group's name to [weight, loss_sum, token_count].
STATE_KEY = "GroupWeights"
_INITIAL_STATE = (1, 0, 0)
# A step has few rows of any group, so group losses are exponential moving averages over about 20 steps.
_DECAY = 1 - 1 / 20


class GroupDROCallback(TrainerCallback):
    """Updates the group weights after each step. They are stored in `TrainerState`, and so in every checkpoint."""

    def __init__(self, config: GroupDROConfig, groups: RowGroups, accelerator: Accelerator) -> None:
        self._config, self._group_names, self._accelerator = config, groups.names, accelerator
        self._group_fractions = torch.tensor(groups.indices).bincount().double() / len(groups.indices)
        # [group_count, 2] The current step's cross-entropy sums and token counts, on this rank.
        self._step_totals = torch.zeros(len(groups.names), 2, device=accelerator.device)

    def get_row_weights(self, group_indices: Tensor) -> Tensor:
        """Map [pair_count] group indices to [pair_count, 1] weights."""
        return self._weights[group_indices, None]

    def accumulate_losses(self, group_indices: Tensor, term_sums_and_counts: Tensor) -> None:
        """Add the two cross-entropy terms of `term_sums_and_counts`, [pair_count, 2, 3], to each pair's group."""
        self._step_totals.index_add_(0, group_indices, term_sums_and_counts[..., :2].sum(-1).to(self._step_totals))

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self._weights = self._read_state(state)[:, 0].to(self._step_totals)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        previous_state = self._read_state(state)
        totals = previous_state[:, 1:] * _DECAY + self._accelerator.reduce(self._step_totals, "sum").cpu()
        self._step_totals.zero_()
        loss_sums, token_counts = totals.T
        # Relative to the mean loss, so that one `step_size` suits any format and stage. It is 0 for an unseen group.
        excess_losses = (loss_sums / token_counts / (loss_sums.sum() / token_counts.sum()) - 1).nan_to_num(0, 0, 0)
        log_limit = math.log(self._config.max_weight)
        log_weights = previous_state[:, 0].log() + self._config.step_size * excess_losses
        weights = log_weights.clamp(-log_limit, log_limit).exp()
        group_states = torch.column_stack([weights / (weights @ self._group_fractions), totals]).tolist()
        state.stateful_callbacks[STATE_KEY] = dict(zip(self._group_names, group_states, strict=True))

    def _read_state(self, state: TrainerState) -> Tensor:
        """Return [group_count, 3] weights, decayed cross-entropy sums and decayed token counts."""
        stored = state.stateful_callbacks.get(STATE_KEY, {})
        return torch.tensor([stored.get(name, _INITIAL_STATE) for name in self._group_names], dtype=torch.float64)
