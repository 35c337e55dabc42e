"""Compare the audit's attack with TextAttack's greedy searches, on the same model, rows, candidates and query budget.

    python -m eval.attack MODEL [--data PATH] [--rivals .rivals/bin/python]

MODEL must have the echo format. Both sides are timed, so run nothing else meanwhile.
"""

import json
import os
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click

from axolotl_ppcl import Predictor, read_examples
from axolotl_ppcl.auditing.attack import select_targets
from axolotl_ppcl.auditing.worst_case import Adversary
from axolotl_ppcl.modeling.memory import configure_allocator
from axolotl_ppcl.perturb import PerturbationConfig

from .record import save_result
from .speed.measuring import measure_command, round_significant

# TextAttack replaces single words only. Neither side uses a semantic filter.
PERTURBATIONS = [PerturbationConfig(kind="typo"), PerturbationConfig(kind="oronym", min_bertscore=0)]
QUERY_BUDGET = 50


@click.command(help=__doc__)
@click.argument("model")
@click.option("--data", default="public:massive/en-US")
@click.option("--split", default="test")
@click.option("--rows", "row_count", default=300)
@click.option("--rivals", "rival_python", default=".rivals/bin/python")
def main(model: str, data: str, split: str, row_count: int, rival_python: str) -> None:
    configure_allocator()
    predictor, corpus = Predictor(model), read_examples(data, split)
    # TextAttack would split rows with digits or punctuation into different words.
    sample = Random(0).sample([example for example in corpus if "".join(example.words).isalpha()], row_count)
    correct_examples = [target.example for target in select_targets(predictor, sample)]
    codec, results = predictor.backend.codec, {}
    intent_token_ids = {name: codec.encode_piece(text)[0] for name, text in codec.format.intent.options.items()}
    for config in PERTURBATIONS:
        adversary = Adversary(predictor, config, corpus, QUERY_BUDGET, seed=0)
        examples = [example for example in correct_examples if adversary.collect_candidates(example)]
        start_time = time.perf_counter()
        states = adversary.search_edits(select_targets(predictor, examples))
        measurement = {
            "seconds": round_significant(time.perf_counter() - start_time),
            "failures": sum(state.best.is_successful for state in states),
            "queries": sum(QUERY_BUDGET - state.remaining_query_count for state in states),
        }
        task = {
            "model": model,
            "dtype": str(predictor.backend.model.dtype).removeprefix("torch."),
            "intent_token_ids": intent_token_ids,
            "query_budget": QUERY_BUDGET,
            "max_words": config.max_words,
            "examples": [
                {"text": example.text, "intent": example.intent, "edits": adversary.collect_candidates(example)}
                for example in examples
            ],
        }
        results[config.kind] = {"rows": len(examples), "ours": measurement, **_run_textattack(rival_python, task)}
        click.echo(json.dumps(results[config.kind]))
    save_result("attack", {"queries": QUERY_BUDGET, "kinds": results}, f"python -m eval.attack {model}")


def _run_textattack(python: str, task: dict[str, object]) -> dict[str, object]:
    with TemporaryDirectory() as directory:
        (task_path := Path(directory, "task.json")).write_text(json.dumps(task))
        # PYTHONSAFEPATH keeps the script's directory off `sys.path`, where its modules would shadow other libraries'.
        command = [python, Path(__file__).parent / "speed/attackers.py", task_path]
        return json.loads(measure_command(command, 1, env=os.environ | {"PYTHONSAFEPATH": "1"}).result.splitlines()[-1])


if __name__ == "__main__":
    main()
