"""The fused loss and its gradients, against the reference loss in float64."""

import math
import random

import pytest
import torch

from axolotl_ppcl.loss import LossTargets, compute_ppcl_loss, fused
from axolotl_ppcl.loss.reference import compute_reference_loss
from axolotl_ppcl.modeling.lm_head import LMHead
from tests.support.reference import compute_relative_error

VOCAB_SIZE, HIDDEN_SIZE = 37, 16
LAMBDAS = torch.tensor([0.3, 2, 6], dtype=torch.float64)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(fused, "_CPU_BLOCK_SIZES", (9, 4 * VOCAB_SIZE))


def create_random_targets(seed):
    """Return aligned rows, pooled rows and rows without a twin, of uneven lengths. Odd seeds have token weights."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    kinds = ["aligned", "pooled", "none", *rng.choices(["aligned", "pooled", "none"], k=4)]
    rng.shuffle(kinds)
    lengths = [(rng.randint(1, 6), 0 if kind == "none" else rng.randint(1, 6)) for kind in kinds]
    aligned_positions, position_count = [], 0
    for kind, (clean_length, twin_length) in zip(kinds, lengths, strict=True):
        pair_count = rng.randint(1, min(clean_length, twin_length)) if kind == "aligned" else 0
        positions = range(position_count, position_count := position_count + clean_length + twin_length)
        sides = positions[:clean_length], positions[clean_length:]
        aligned_positions += zip(*(rng.sample(side, pair_count) for side in sides), strict=True)
    token_weights = torch.tensor(rng.choices([1, 2, 7] if seed % 2 else [1], k=position_count))
    for clean_position, twin_position in aligned_positions:
        token_weights[twin_position] = token_weights[clean_position]
    return LossTargets(
        torch.randint(VOCAB_SIZE, (position_count,)),
        torch.tensor(lengths),
        torch.tensor(aligned_positions),
        torch.tensor([kind == "pooled" for kind in kinds]),
        token_weights,
    )


def assert_matches_reference(create_arguments, tensors, targets, weights, tolerance):
    """Compare the loss, its terms and the gradients of `tensors`, from which `create_arguments` builds the inputs."""

    def run_loss(compute_loss, dtype):
        inputs = [tensor.to(dtype, copy=True).requires_grad_() for tensor in tensors]
        loss, terms = compute_loss(*create_arguments(*inputs), targets, weights)
        assert not terms.requires_grad
        return loss, *terms.T, *torch.autograd.grad(2.5 * loss, inputs)

    actual, expected = run_loss(compute_ppcl_loss, tensors[0].dtype), run_loss(compute_reference_loss, torch.float64)
    assert all(error < tolerance for error in map(compute_relative_error, actual, expected))


@pytest.mark.parametrize("lambdas", [(1, 1, 1), (0.3, 2, 6), (0, 1, 1), (1, 0, 1), (1, 1, 0), (0, 0, 1)])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-5), (torch.bfloat16, 4e-3)]
)
def test_loss_on_logits_matches_reference(lambdas, dtype, tolerance):
    for seed in range(5):
        targets = create_random_targets(seed)
        weights = torch.tensor(lambdas, dtype=torch.float64) / targets.count_terms().sum(0)
        logits = torch.randn(len(targets.target_ids), VOCAB_SIZE).to(dtype)
        assert_matches_reference(lambda logits: (4 * logits, LMHead()), [logits], targets, weights, tolerance)


@pytest.mark.parametrize(("scale", "softcap"), [(1, None), (0.3, None), (1, 4.0), (0.5, 2.0)])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-5), (torch.bfloat16, 0.02)]
)
def test_loss_with_head_matches_reference(scale, softcap, dtype, tolerance):
    def create_arguments(hidden_states, weight, bias):
        return hidden_states, LMHead(weight, bias, scale, softcap)

    for seed in range(5):
        targets = create_random_targets(seed)
        shapes = [(len(targets.target_ids), HIDDEN_SIZE), (VOCAB_SIZE, HIDDEN_SIZE), (VOCAB_SIZE,)]
        tensors = [torch.randn(shape).to(dtype) for shape in shapes]
        assert_matches_reference(create_arguments, tensors, targets, LAMBDAS / targets.count_terms().sum(0), tolerance)


def test_trainable_rows_match_reference():
    targets, token_ids = create_random_targets(1), [30, 2, 11]
    shapes = [(len(targets.target_ids), HIDDEN_SIZE), (VOCAB_SIZE, HIDDEN_SIZE)]
    hidden_states, weight = (torch.randn(shape, dtype=torch.float64) for shape in shapes)

    def create_arguments(rows):
        return hidden_states, LMHead(weight, trainable_rows=(token_ids, rows))

    assert_matches_reference(create_arguments, [weight[token_ids]], targets, LAMBDAS, 1e-12)


def test_per_row_weights_match_reference():
    targets = create_random_targets(0)
    logits = torch.randn(len(targets.target_ids), VOCAB_SIZE, dtype=torch.float64)
    weights = torch.arange(1, len(targets.lengths) + 1)[:, None] * LAMBDAS
    assert_matches_reference(lambda logits: (logits.clone(), LMHead()), [logits], targets, weights, 1e-12)


@pytest.mark.parametrize("noise_scale", [0.1, 0.01])
@pytest.mark.parametrize("weights", [(0.0, 0.0, 1.0), (1.0, 1.0, 6.0)])
def test_bf16_error_on_similar_sides_is_at_most_that_of_autograd(noise_scale, weights, monkeypatch):
    monkeypatch.undo()
    torch.manual_seed(0)
    pair_count = 1024
    clean, target_ids = torch.randn(pair_count, HIDDEN_SIZE), torch.randint(VOCAB_SIZE, (pair_count,)).repeat(2)
    twin = clean + noise_scale * torch.randn_like(clean)
    tensors = torch.cat([clean, twin]).bfloat16(), (torch.randn(VOCAB_SIZE, HIDDEN_SIZE) / 2).bfloat16()
    lengths, aligned_positions = torch.tensor([[pair_count] * 2]), torch.arange(2 * pair_count).view(2, -1).T
    targets = LossTargets(target_ids, lengths, aligned_positions, torch.tensor([False]), torch.ones(2 * pair_count))

    def compute_per_side_loss(hidden_states, head, *arguments):
        """One matmul for each side, so that the weight gradient has two bf16 roundings, as with two fused chunks."""
        logits = torch.cat([side @ head.weight.T for side in hidden_states.chunk(2)])
        return compute_reference_loss(logits, LMHead(), *arguments)

    def compute_gradients(compute_loss, dtype):
        hidden_states, weight = (tensor.to(dtype, copy=True).requires_grad_() for tensor in tensors)
        loss, _ = compute_loss(hidden_states, LMHead(weight), targets, torch.tensor(weights))
        return torch.autograd.grad(loss, [hidden_states, weight])

    for actual, autograd, expected in zip(
        compute_gradients(compute_ppcl_loss, torch.bfloat16),
        compute_gradients(compute_per_side_loss, torch.bfloat16),
        compute_gradients(compute_reference_loss, torch.float64),
        strict=True,
    ):
        assert compute_relative_error(actual, expected) < 1.05 * compute_relative_error(autograd, expected)


def compute_pair_js(clean_logits, twin_logits):
    """Return the JS of one pair of positions, and its gradient."""
    logits = torch.tensor([clean_logits, twin_logits], requires_grad=True)
    targets = LossTargets(*map(torch.tensor, ([0, 0], [[1, 1]], [[0, 1]], [False], [1.0, 1.0])))
    loss, _ = compute_ppcl_loss(logits, LMHead(), targets, torch.tensor([0.0, 0.0, 1.0]))
    loss.backward()
    return loss.item(), logits.grad


def test_js_gradient_flows_to_both_sides():
    _, gradient = compute_pair_js([1.0, 0.0], [0.0, 1.0])
    assert gradient[0, 0] > 0 > gradient[1, 0]


@pytest.mark.parametrize(("twin_logits", "expected"), [([500.0, 0.0, -500.0], 0), ([0.0, 500.0, -500.0], math.log(2))])
def test_js_is_bounded_when_probabilities_underflow(twin_logits, expected):
    loss, gradient = compute_pair_js([500.0, 0.0, -500.0], twin_logits)
    assert loss == pytest.approx(expected, abs=1e-6)
    assert gradient.isfinite().all()


def test_invalid_hidden_states_shape_raises():
    with pytest.raises(ValueError, match="Expected hidden_states of shape"):
        compute_ppcl_loss(torch.zeros(1, VOCAB_SIZE), LMHead(), create_random_targets(0), torch.ones(3))
