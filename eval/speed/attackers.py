"""Time TextAttack's greedy searches on the task that eval/attack.py wrote, and print the results as JSON.

It runs in the rivals' environment. Each query costs the minimum: one forward pass, and only the intents' logits.
"""

import json
import sys
import time
from pathlib import Path

import torch
from textattack import Attack
from textattack.attack_results import SuccessfulAttackResult
from textattack.constraints import PreTransformationConstraint
from textattack.constraints.pre_transformation import MaxNumWordsModified, RepeatModification
from textattack.goal_functions import UntargetedClassification
from textattack.models.wrappers import ModelWrapper
from textattack.search_methods import GreedySearch, GreedyWordSwapWIR
from textattack.transformations import WordSwap
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast


class IntentModel(ModelWrapper):
    def __init__(self, model_directory, dtype, intent_token_ids):
        self.tokenizer = PreTrainedTokenizerFast(tokenizer_file=f"{model_directory}/tokenizer.json")
        self.model = AutoModelForCausalLM.from_pretrained(model_directory, dtype=getattr(torch, dtype)).eval()
        self.intent_weights = self.model.get_output_embeddings().weight[intent_token_ids].float()

    @torch.inference_mode()
    def __call__(self, texts):
        prompts = self.tokenizer([f"> {text}\n" for text in texts])["input_ids"]
        input_ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, prompts)), batch_first=True)
        hidden_states = self.model.base_model(input_ids, use_cache=False).last_hidden_state
        last_states = hidden_states[range(len(prompts)), [len(prompt) - 1 for prompt in prompts]]
        return (last_states.float() @ self.intent_weights.T).double().softmax(-1)


class CandidateSwaps(WordSwap):
    """Applies the audit's candidate edits."""

    edits = ()

    def _get_transformations(self, text, indices):
        return [
            text.replace_word_at_index(start, " ".join(words)) for start, _, words in self.edits if start in indices
        ]


class HasCandidate(PreTransformationConstraint):
    """Keeps the search from using queries to rank words that have no candidate edit."""

    def __init__(self, swaps):
        self.swaps = swaps

    def _get_modifiable_indices(self, text):
        return {start for start, _, _ in self.swaps.edits if start < text.num_words}


def time_search(search, model, task):
    swaps, intents = CandidateSwaps(), list(task["intent_token_ids"])
    goal = UntargetedClassification(model, query_budget=task["query_budget"], model_batch_size=task["query_budget"])
    constraints = [RepeatModification(), MaxNumWordsModified(task["max_words"]), HasCandidate(swaps)]
    attack = Attack(goal, constraints, swaps, search)
    start_time, results = time.perf_counter(), []
    for example in task["examples"]:
        swaps.edits = example["edits"]
        results.append(attack.attack(example["text"], intents.index(example["intent"])))
    return {
        "seconds": round(time.perf_counter() - start_time, 2),
        "failures": sum(isinstance(result, SuccessfulAttackResult) for result in results),
        "queries": sum(result.num_queries for result in results),
    }


def main(task_path):
    task = json.loads(Path(task_path).read_text())
    model = IntentModel(task["model"], task["dtype"], list(task["intent_token_ids"].values()))
    # Warm-up.
    model([example["text"] for example in task["examples"][:32]])
    searches = {"GreedyWordSwapWIR": GreedyWordSwapWIR("delete"), "GreedySearch": GreedySearch()}
    print(json.dumps({name: time_search(search, model, task) for name, search in searches.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
