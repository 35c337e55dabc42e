"""Time reading and word-level perturbation at 10,000 and at 1,000,000 examples.

    python eval/scaling.py DATA

The examples are sampled from DATA, with two random words appended so that duplicates are rare. Each result is
written to eval/results/scaling.json as soon as it is measured. Run it on an otherwise idle machine.
"""

import csv
import json
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from axolotl_ppcl import Example, read_examples
from axolotl_ppcl.perturb import TwinGenerator
from axolotl_ppcl.perturb.config import KINDS
from axolotl_ppcl.utils.atomic import write_json_lines

RESULTS_PATH = Path(__file__).parent / "results/scaling.json"
EXAMPLE_COUNTS = (10_000, 1_000_000)


def sample_examples(examples: list[Example], example_count: int) -> list[Example]:
    rng, vocabulary = Random(0), [word for example in examples for word in example.words]
    return [
        replace(example, id=str(index), words=(*example.words, *rng.choices(vocabulary, k=2)))
        for index, example in enumerate(rng.choices(examples, k=example_count))
    ]


def format_rasa_markup(example: Example) -> str:
    words = list(example.words)
    for label, start, end in example.spans:
        words[start] = f"[{words[start]}"
        words[end - 1] += f"]({label})"
    return " ".join(words)


def write_tables(examples: list[Example], directory: Path) -> list[Path]:
    rows = [{"text": example.text, "tags": " ".join(example.tags), "intent": example.intent} for example in examples]
    json_path, parquet_path, csv_path = (directory / f"rows.{suffix}" for suffix in ("json", "parquet", "csv"))
    json_path.write_text(json.dumps(rows))
    pq.write_table(pa.Table.from_pylist(rows), parquet_path)
    with csv_path.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return [json_path, parquet_path, csv_path]


def write_conll(examples: list[Example], path: Path) -> Path:
    with path.open("w") as file:
        for example in examples:
            token_lines = map("{}\t{}\n".format, example.words, example.tags)
            file.write(f"# intent = {example.intent}\n{''.join(token_lines)}\n")
    return path


def write_rasa(examples: list[Example], path: Path) -> Path:
    lines_by_intent = defaultdict(list)
    for example in examples:
        lines_by_intent[example.intent].append(f"    - {format_rasa_markup(example)}\n")
    blocks = (f"- intent: {intent}\n  examples: |\n{''.join(lines)}" for intent, lines in lines_by_intent.items())
    path.write_text("nlu:\n" + "".join(blocks))
    return path


def write_data_files(examples: list[Example], directory: Path) -> Iterator[Path]:
    """Write `examples` in each benchmarked format, and yield the paths."""
    write_json_lines(directory / "rows.jsonl", (example.to_json() for example in examples))
    yield directory / "rows.jsonl"
    yield from write_tables(examples, directory)
    yield write_conll(examples, directory / "rows.conll")
    yield write_rasa(examples, directory / "rows.yml")


def perturb_examples(examples: list[Example], kind: str) -> None:
    deque(TwinGenerator(examples, [{"kind": kind, "min_bertscore": 0}]).generate_twins(examples), maxlen=0)


def record_time(name: str, example_count: int, workload: Callable[[], object]) -> None:
    start = time.perf_counter()
    workload()
    seconds = round(time.perf_counter() - start, 2)
    results = json.loads(RESULTS_PATH.read_text()) if RESULTS_PATH.exists() else {}
    results.setdefault(name, {})[str(example_count)] = seconds
    RESULTS_PATH.write_text(json.dumps(results, indent=2) + "\n")
    print(f"{name}, {example_count} examples: {seconds} s", flush=True)


def main(data: str) -> None:
    source_examples = read_examples(data, "train")
    kinds = [kind for kind in KINDS if kind not in ("paraphrase", "pairs")]
    # Warm-up: lexicons are loaded once, at a cost that does not depend on the number of examples.
    for kind in kinds:
        perturb_examples(source_examples[:10], kind)
    for example_count in EXAMPLE_COUNTS:
        examples = sample_examples(source_examples, example_count)
        with TemporaryDirectory() as directory:
            for path in write_data_files(examples, Path(directory)):
                record_time(f"read {path.suffix}", example_count, partial(read_examples, path))
        for kind in kinds:
            record_time(kind, example_count, partial(perturb_examples, examples, kind))


if __name__ == "__main__":
    main(*sys.argv[1:])
