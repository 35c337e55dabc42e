"""Train JointBERT (Chen et al. 2019), and score it with `ppcl score` on the examples and twins of existing reports.

    python -m eval.jointbert DATA REPORT.json... [--crf] --out outputs/NAME

Repeat the command to resume after an interruption.
"""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from torchcrf import CRF
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

from axolotl_ppcl import Example, read_examples
from axolotl_ppcl.data import Labels
from axolotl_ppcl.eval.report import CLEAN
from axolotl_ppcl.modeling.batching import batch_by_length
from axolotl_ppcl.modeling.devices import get_default_device, has_bf16
from axolotl_ppcl.modeling.memory import configure_allocator
from axolotl_ppcl.utils.atomic import write_json_lines

from .record import save_result

BATCH_SIZE = 64
ENCODER_LEARNING_RATE = 1e-4
# The heads are randomly initialized, and a CRF's transition scores barely change at the encoder's learning rate.
HEAD_LEARNING_RATE = 3e-3

type Features = dict[str, list[int]]


class JointBERT(nn.Module):
    """Classifies the intent from the [CLS] token, and each word's tag from its first subword."""

    def __init__(self, encoder_name: str, train_examples: Sequence[Example], use_crf: bool) -> None:
        super().__init__()
        self.intents = Labels.from_examples(train_examples).intents
        self.tags = sorted({tag for example in train_examples for tag in example.tags})
        self.tokenizer = AutoTokenizer.from_pretrained(encoder_name)
        self.encoder = AutoModel.from_pretrained(encoder_name)
        self.dropout = nn.Dropout(0.1)
        self.intent_head = nn.Linear(self.encoder.config.hidden_size, len(self.intents))
        self.tag_head = nn.Linear(self.encoder.config.hidden_size, len(self.tags))
        self.crf = CRF(len(self.tags), batch_first=True) if use_crf else None

    def encode_words(self, words: Sequence[str]) -> Features:
        input_ids, word_starts = [self.tokenizer.cls_token_id], []
        for subword_ids in self.tokenizer(list(words), add_special_tokens=False)["input_ids"]:
            word_starts.append(len(input_ids))
            input_ids += subword_ids or [self.tokenizer.unk_token_id]
        return {"input_ids": [*input_ids, self.tokenizer.sep_token_id], "word_starts": word_starts}

    def encode_example(self, example: Example) -> Features:
        return self.encode_words(example.words) | {
            "intent_ids": [self.intents.index(example.intent)],
            "tag_ids": list(map(self.tags.index, example.tags)),
        }

    def forward(self, input_ids: Tensor, word_starts: Tensor, intent_ids: Tensor, tag_ids: Tensor) -> dict[str, Tensor]:
        """Shapes: `input_ids` [batch, tokens], `word_starts` and `tag_ids` [batch, words], `intent_ids` [batch, 1]."""
        intent_logits, tag_logits = self._compute_logits(input_ids, word_starts)
        word_mask = word_starts >= 0
        if self.crf:
            tag_loss = -self.crf(tag_logits, tag_ids.clamp_min(0), word_mask, reduction="token_mean")
        else:
            tag_loss = cross_entropy(tag_logits[word_mask], tag_ids[word_mask])
        return {"loss": cross_entropy(intent_logits, intent_ids[:, 0]) + tag_loss}

    @torch.inference_mode()
    def predict_labels(self, utterances: Sequence[Sequence[str]]) -> list[dict[str, Any]]:
        """Return one prediction for each utterance, in the JSON form that `ppcl score` reads."""
        self.eval()
        features, device = list(map(self.encode_words, utterances)), self.encoder.device
        predictions = {}
        for indices in batch_by_length([feature["input_ids"] for feature in features], BATCH_SIZE):
            batch = collate_features([features[index] for index in indices])
            input_ids, word_starts = batch["input_ids"].to(device), batch["word_starts"].to(device)
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device)):
                intent_logits, tag_logits = self._compute_logits(input_ids, word_starts)
            tag_paths = self.crf.decode(tag_logits, word_starts >= 0) if self.crf else tag_logits.argmax(-1).tolist()
            for index, intent_id, tag_ids in zip(indices, intent_logits.argmax(-1).tolist(), tag_paths, strict=True):
                words = utterances[index]
                tags = [self.tags[tag_id] for tag_id in tag_ids[: len(words)]]
                predictions[index] = {"words": words, "tags": tags, "intent": self.intents[intent_id]}
        return [predictions[index] for index in range(len(utterances))]

    def _compute_logits(self, input_ids: Tensor, word_starts: Tensor) -> tuple[Tensor, Tensor]:
        output = self.encoder(input_ids.clamp_min(0), attention_mask=input_ids >= 0)
        word_states = output.last_hidden_state.take_along_dim(word_starts.clamp_min(0)[..., None], dim=1)
        intent_logits = self.intent_head(self.dropout(output.pooler_output))
        return intent_logits.float(), self.tag_head(self.dropout(word_states)).float()


def collate_features(features: Sequence[Features]) -> dict[str, Tensor]:
    """Pad every field with -1, from which the model derives its masks."""
    return {
        key: pad_sequence([torch.tensor(feature[key]) for feature in features], batch_first=True, padding_value=-1)
        for key in features[0]
    }


def train_model(model: JointBERT, examples: Sequence[Example], epoch_count: int, output_directory: Path) -> None:
    arguments = TrainingArguments(
        output_directory,
        num_train_epochs=epoch_count,
        per_device_train_batch_size=BATCH_SIZE,
        train_sampling_strategy="group_by_length",
        warmup_steps=0.1,
        bf16=has_bf16(get_default_device()),
        use_cpu=get_default_device().type == "cpu",
        save_steps=1 / 3,
        save_total_limit=1,
        remove_unused_columns=False,
    )
    head_parameters = [parameter for name, parameter in model.named_parameters() if not name.startswith("encoder.")]
    parameter_groups = [
        {"params": model.encoder.parameters(), "lr": ENCODER_LEARNING_RATE},
        {"params": head_parameters, "lr": HEAD_LEARNING_RATE},
    ]
    optimizer = torch.optim.AdamW(parameter_groups, fused=True)
    dataset = list(map(model.encode_example, examples))
    trainer = Trainer(model, arguments, collate_features, dataset, optimizers=(optimizer, None))
    trainer.train(get_last_checkpoint(output_directory) if output_directory.is_dir() else None)


def score_twin_sets(
    model: JointBERT, report_paths: Sequence[Path], output_directory: Path
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name of each set of twins in the reports, with the output of `ppcl score` for it."""
    rows_by_set = {
        name: rows for path in report_paths for name, rows in json.loads(path.read_text())["examples"].items()
    }
    utterances = sorted({tuple(row["words"]) for rows in rows_by_set.values() for row in rows})
    predictions = dict(zip(utterances, model.predict_labels(utterances), strict=True))
    gold_paths = {name: output_directory / f"{name}.jsonl" for name in rows_by_set}
    prediction_paths = {name: output_directory / f"{name}.pred.jsonl" for name in rows_by_set}
    for name, rows in rows_by_set.items():
        write_json_lines(gold_paths[name], rows)
        write_json_lines(prediction_paths[name], (predictions[tuple(row["words"])] for row in rows))
    for name in [name for name in rows_by_set if name != CLEAN]:
        command = [sys.executable, "-m", "axolotl_ppcl", "score", "--json"]
        command += ["--gold", gold_paths[CLEAN], "--pred", prediction_paths[CLEAN]]
        command += ["--perturbed-gold", gold_paths[name], "--perturbed-pred", prediction_paths[name]]
        yield name, json.loads(subprocess.check_output(command))


@click.command(help=__doc__)
@click.argument("data")
@click.argument("reports", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--crf", "use_crf", is_flag=True)
@click.option("--encoder", default="google-bert/bert-base-uncased", show_default=True)
@click.option("--epochs", "epoch_count", default=3, show_default=True)
@click.option("--out", "output_directory", type=click.Path(file_okay=False, path_type=Path), required=True)
def main(
    data: str, reports: tuple[Path, ...], use_crf: bool, encoder: str, epoch_count: int, output_directory: Path
) -> None:
    configure_allocator()
    set_seed(42)
    train_examples = read_examples(data, "train")
    model = JointBERT(encoder, train_examples, use_crf)
    train_model(model, train_examples, epoch_count, output_directory)
    result = {"epochs": epoch_count, "perturbed": dict(score_twin_sets(model, reports, output_directory))}
    save_result(output_directory.name, result, shlex.join(["python", "-m", "eval.jointbert", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
