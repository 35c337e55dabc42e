"""The loss, forward and backward: the LM head, cross-entropy on both sides, and their Jensen-Shannon divergence."""

import math
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from axolotl_ppcl.loss import LossTargets, compute_ppcl_loss
from axolotl_ppcl.modeling.devices import get_default_device
from axolotl_ppcl.modeling.lm_head import LMHead
from axolotl_ppcl.modeling.memory import configure_allocator

from .measuring import Measurement, compare_measurements, compute_relative_error, measure_workload, round_significant
from .setup import MODEL_SHAPES, BenchmarkSetup, get_dtype

# The hidden size of SmolLM2-135M, and the vocabulary sizes of SmolLM2 and Llama 3.
_HIDDEN_SIZE, _VOCAB_SIZES = 576, (49_152, 128_256)
_PAIR_COUNT, _MEMORY_PAIR_COUNT = 512, 4096
# Gradients are compared on one row in this many.
_GRADIENT_STRIDE = 61

# The arguments are hidden states [2 * pairs, hidden], the LM head's weight [vocab, hidden] and labels [2 * pairs].
# The clean positions come first, then the twins'.
type LossFunction = Callable[[Tensor, Tensor, Tensor], Tensor]


class LossCase(NamedTuple):
    hidden_size: int
    vocab_size: int
    is_head_trainable: bool
    pair_count: int = _PAIR_COUNT

    def __str__(self) -> str:
        return f"{self.vocab_size // 1000}k {'trained' if self.is_head_trainable else 'frozen'}"


def benchmark_loss(setup: BenchmarkSetup) -> dict[str, Any]:
    cases: dict[str, dict[str, Any]] = {}
    for case in _list_cases(setup):
        ours, rival, matmuls = (
            _measure_loss(function, case) for function in (compute_fused_loss, compute_autograd_loss, run_matmuls)
        )
        cases[str(case)] = compare_measurements(
            ours,
            rival,
            over_products=round_significant(ours.seconds / matmuls.seconds),
            ratio_of_products_alone=round_significant(rival.seconds / matmuls.seconds),
            gap=compute_relative_error(ours.result, rival.result),
        ) | {"products": matmuls.to_json()}
    return {"ratio": min(entry["ratio"] for name, entry in cases.items() if "frozen" in name), "cases": cases}


def benchmark_loss_memory(setup: BenchmarkSetup) -> dict[str, Any]:
    def measure_once(function: LossFunction, pair_count: int) -> Measurement:
        case = _list_cases(setup)[0]._replace(pair_count=pair_count)
        return measure_workload(_prepare_loss, function, case, run_count=1, warmup_count=0)

    ours = measure_once(compute_fused_loss, _MEMORY_PAIR_COUNT)
    rival = measure_once(compute_autograd_loss, _MEMORY_PAIR_COUNT)
    quarter = measure_once(compute_fused_loss, _MEMORY_PAIR_COUNT // 4)
    assert ours.working_mb is not None and rival.working_mb is not None
    entry = compare_measurements(ours, rival, gap=compute_relative_error(ours.result, rival.result))
    return entry | {
        "ratio": round_significant(rival.working_mb / ours.working_mb),
        "ours_at_a_quarter": quarter.to_json(),
    }


def benchmark_loss_liger(setup: BenchmarkSetup) -> dict[str, Any]:
    if not find_spec("liger_kernel"):
        raise SystemExit("loss_liger requires liger-kernel, which Axolotl installs on Linux.")
    cases = {}
    for case in _list_cases(setup)[:2]:
        ours, rival = _measure_loss(compute_fused_loss, case), _measure_loss(compute_liger_loss, case)
        # Liger's value includes the JS term twice, so only the gradients are compared.
        error = compute_relative_error(ours.result[1:], rival.result[1:])
        cases[str(case)] = compare_measurements(ours, rival, gap=error)
    return {"ratio": min(entry["ratio"] for entry in cases.values()), "cases": cases}


def compute_fused_loss(hidden_states: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
    pair_count = len(labels) // 2
    targets = LossTargets(
        target_ids=labels,
        lengths=torch.tensor([[pair_count, pair_count]]),
        aligned_positions=torch.arange(2 * pair_count).view(2, -1).T,
        is_pooled=torch.tensor([False]),
        token_weights=torch.ones(2 * pair_count),
    )
    term_weights = torch.tensor([1 / pair_count, 1 / pair_count, 1])
    return compute_ppcl_loss(hidden_states, LMHead(weight), targets, term_weights)[0]


def compute_autograd_loss(hidden_states: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
    clean, twin = ((side @ weight.T).log_softmax(-1, dtype=torch.float32) for side in hidden_states.chunk(2))
    return sum(map(nll_loss, (clean, twin), labels.chunk(2))) + compute_js_divergence(clean, twin).mean()


def compute_js_divergence(clean: Tensor, twin: Tensor) -> Tensor:
    """Return the Jensen-Shannon divergence [pairs] of two tensors of log-probabilities [pairs, vocab]."""
    mixture = torch.logaddexp(clean, twin) - math.log(2)
    clean_kl, twin_kl = ((side.exp() * (side - mixture)).sum(-1) for side in (clean, twin))
    return (clean_kl + twin_kl) / 2


def compute_liger_loss(hidden_states: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
    from liger_kernel.chunked_loss import LigerFusedLinearJSDLoss

    jsd_loss = LigerFusedLinearJSDLoss(weight_hard_loss=1.0, weight_soft_loss=1.0)
    sides = hidden_states.chunk(2)
    clean_loss, twin_loss = (
        jsd_loss(student, weight, teacher.detach(), weight.detach(), student_labels)
        for student, teacher, student_labels in zip(sides, reversed(sides), labels.chunk(2), strict=True)
    )
    return clean_loss + twin_loss


def run_matmuls(hidden_states: Tensor, weight: Tensor, _labels: Tensor) -> Tensor:
    """A lower bound on time: only the matmuls that any exact method needs, into preallocated buffers."""
    with torch.no_grad():
        logits = torch.mm(hidden_states, weight.T, out=_get_buffer(len(hidden_states), len(weight)))
        torch.mm(logits, weight, out=_get_buffer(*hidden_states.shape))
        if weight.requires_grad:
            torch.mm(logits.T, hidden_states, out=_get_buffer(*weight.shape))
    return logits.new_zeros((), requires_grad=True)


@cache
def _get_buffer(*shape: int) -> Tensor:
    return torch.empty(shape, dtype=get_dtype(), device=get_default_device())


def _list_cases(setup: BenchmarkSetup) -> list[LossCase]:
    sizes = [(_HIDDEN_SIZE, vocab_size) for vocab_size in _VOCAB_SIZES]
    if setup.shape:
        sizes = [(MODEL_SHAPES[setup.shape]["hidden_size"], MODEL_SHAPES[setup.shape]["vocab_size"])]
    return [LossCase(*size, is_head_trainable) for size in sizes for is_head_trainable in (False, True)]


@cache
def _measure_loss(function: LossFunction, case: LossCase) -> Measurement:
    return measure_workload(_prepare_loss, function, case, run_count=3 if function is compute_autograd_loss else 9)


def _prepare_loss(function: LossFunction, case: LossCase) -> Callable[[], list[Any]]:
    """The workload returns the loss, followed by a sample of each gradient."""
    device, dtype = get_default_device(), get_dtype()
    torch.manual_seed(0)
    clean = torch.randn(case.pair_count, case.hidden_size)
    hidden_states = torch.cat([clean, clean + 0.3 * torch.randn_like(clean)]).to(device, dtype).requires_grad_()
    weight = torch.randn(case.vocab_size, case.hidden_size).mul_(3 / math.sqrt(case.hidden_size))
    weight = weight.to(device, dtype).requires_grad_(case.is_head_trainable)
    labels = torch.randint(case.vocab_size, [case.pair_count]).repeat(2).to(device)

    # After the allocations above. Otherwise the allocator would retain their temporaries, and the workload could
    # reuse that memory without raising the peak.
    if function in (compute_fused_loss, run_matmuls):
        configure_allocator()

    def run_forward_backward() -> list[Any]:
        hidden_states.grad = weight.grad = None
        loss = function(hidden_states, weight, labels)
        loss.backward()
        samples = [tensor.grad[::_GRADIENT_STRIDE] for tensor in (hidden_states, weight) if tensor.grad is not None]
        return [loss.item(), *(sample.float().cpu().numpy().copy() for sample in samples)]

    return run_forward_backward
