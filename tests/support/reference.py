"""Plain implementations of the loss on a model and of constrained decoding: no batching, packing or KV cache."""

from dataclasses import replace

import torch

from axolotl_ppcl.loss import LossTargets
from axolotl_ppcl.loss.reference import compute_reference_loss
from axolotl_ppcl.modeling.lm_head import LMHead
from axolotl_ppcl.prompt_strategies import Choice
from axolotl_ppcl.prompt_strategies.pieces import ScriptRunner


def compute_loss(model, pairs, lambdas):
    """Return the training loss. A row without a twin counts in the twin terms' divisors with its clean response."""
    twin_weight = sum(sum(pair["token_weights"][pair["response_length"] :]) for pair in pairs)
    missing_weight = sum(sum(pair["token_weights"]) for pair in pairs if not pair["twin_ids"])
    twin_fraction = sum(bool(pair["twin_ids"]) for pair in pairs) / len(pairs)
    scales = [1, twin_weight / (twin_weight + missing_weight), twin_fraction]
    return compute_model_terms(model, pairs) @ torch.tensor([lambdas, scales], dtype=torch.float64).prod(0)


def compute_model_terms(model, pairs):
    """Return the means of `LOSS_TERMS` over tokenized `pairs`, in float64 and with gradients.

    The model runs on one sequence at a time. The targets and divisors are built without the collator.
    """
    sums, counts = torch.zeros(3, dtype=torch.float64), torch.zeros(3, dtype=torch.float64)
    for pair in pairs:
        clean_length, twin_length = pair["response_length"], pair["twin_response_length"]
        sides = [(pair["input_ids"], clean_length), (pair["twin_ids"], twin_length)][: 2 if twin_length else 1]
        logits = torch.cat([model(torch.tensor([ids])).logits[0, -length - 1 : -1] for ids, length in sides]).double()
        aligned_positions = torch.tensor(pair["aligned_positions"], dtype=torch.long).view(-1, 2)
        token_weights = torch.tensor(pair["token_weights"])
        targets = LossTargets(
            target_ids=torch.tensor([token_id for ids, length in sides for token_id in ids[-length:]]),
            lengths=torch.tensor([[clean_length, twin_length]]),
            aligned_positions=aligned_positions + torch.tensor([0, clean_length]),
            is_pooled=torch.tensor([twin_length > 0 and len(aligned_positions) == 0]),
            token_weights=token_weights,
        )
        # The returned terms are detached, so each one is selected from the loss with one-hot weights.
        sums = sums + torch.stack([compute_reference_loss(logits, LMHead(), targets, row)[0] for row in torch.eye(3)])
        counts += torch.tensor(
            [token_weights[:clean_length].sum(), token_weights[clean_length:].sum(), twin_length > 0]
        )
    return sums / counts.clamp_min(1)


def compute_relative_error(actual, expected):
    return ((actual.double() - expected).norm() / expected.norm()).item()


@torch.no_grad()
def decode_without_cache(model, codec, words):
    """Decode greedily with a mask over the vocabulary, running the model on the whole sequence for each token."""
    token_ids, confidence = codec.encode_prompt(words), 1.0
    runner = ScriptRunner(codec.format.response(words))
    for piece in runner:
        if not isinstance(piece, Choice):
            token_ids += codec.encode_piece(piece.text)
            continue
        suffixes = {value: codec.encode_piece(text) for value, text in piece.options.items()}
        while any(suffixes.values()):
            probabilities = model(torch.tensor([token_ids])).logits[0, -1].double().softmax(-1)
            candidates = {suffix[:1]: probabilities[suffix[0]].item() for suffix in suffixes.values() if suffix}
            if () in suffixes.values():
                candidates[()] = 1 - sum(candidates.values())
            selected = max(candidates, key=candidates.get)
            confidence *= candidates[selected] / sum(candidates.values()) if piece.field == "intent" else 1
            suffixes = {value: suffix[1:] for value, suffix in suffixes.items() if suffix[:1] == selected}
            token_ids += selected
        runner.set_choice(piece, *suffixes)
    return replace(runner.to_prediction(words), confidence=confidence)
