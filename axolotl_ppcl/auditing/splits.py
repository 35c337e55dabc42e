"""The splits that an audit uses, and the subsets of them that prevent leakage."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.example import BUILT_IN_GROUPS
from axolotl_ppcl.data.splits import MissingSplitError
from axolotl_ppcl.data.training_hashes import TrainingHashes, hash_utterance, hash_utterances
from axolotl_ppcl.eval.loading import DataSource, find_split_in_file_name, load_model_split, load_train_split
from axolotl_ppcl.eval.out_of_scope import split_by_scope
from axolotl_ppcl.eval.overlap import SeenUtterances

# With a larger overlap, the audited examples are taken to be a copy of training data. Separate splits share few.
_MAX_INCIDENTAL_OVERLAP = 0.9


@dataclass(frozen=True)
class AuditSplits:
    audited: list[Example]
    # Either may be empty.
    dev: list[Example]
    train: list[Example]
    seen_utterances: SeenUtterances
    # The examples that `separate_out_of_scope` removed from `audited` and from `dev`.
    out_of_scope: Sequence[Example] = ()
    out_of_scope_dev: Sequence[Example] = ()

    @classmethod
    def from_sources(
        cls,
        data: DataSource,
        split: str | None = None,
        dev: DataSource | None = None,
        train: DataSource | None = None,
        groups: Sequence[str] = (),
        training_hashes: TrainingHashes | None = None,
        **reader_kwargs: Any,
    ) -> Self:
        """Load the splits. `training_hashes` are the model's, and the other arguments are those of `audit`."""

        def load_optional_split(source: DataSource | None, split_name: str) -> list[Example]:
            if source is not None:
                return load_model_split(source, None, split_name, training_hashes, **reader_kwargs)
            if isinstance(data, str | Path):
                with suppress(MissingSplitError):
                    examples = load_model_split(data, split_name, split_name, training_hashes, **reader_kwargs)
                    # A file without splits counts as the train split, unless its name has another split.
                    is_other_split = split_name == "train" and find_split_in_file_name(data) not in (None, "train")
                    return examples if examples[0].split or not is_other_split else []
            return []

        extra_columns = [column for column in groups if column not in BUILT_IN_GROUPS]
        audited = load_model_split(data, split, "test", training_hashes, extra_columns=extra_columns, **reader_kwargs)
        train_examples = load_optional_split(train, "train")
        train_split = load_train_split(data, **reader_kwargs) if train is None and training_hashes is None else []
        seen = SeenUtterances.from_training(training_hashes, [] if train is None else train_examples, train_split)
        if training_hashes is not None:
            # Removes the examples that training held out, and a file without splits that the model was not trained on.
            train_examples = [example for example in train_examples if example in seen]
        return cls(audited, load_optional_split(dev, "dev"), train_examples, seen)

    def separate_out_of_scope(self, intent: str | None, default_intent: str | None) -> Self:
        """Return the splits with only in-scope examples in `audited` and `dev`. See `split_by_scope`."""
        audited, out_of_scope = split_by_scope(self.audited, intent, default_intent)
        label = intent or default_intent
        return replace(
            self,
            audited=audited,
            dev=[example for example in self.dev if example.intent != label],
            out_of_scope=out_of_scope,
            out_of_scope_dev=[example for example in self.dev if example.intent == label],
        )

    @property
    def held_out(self) -> list[Example]:
        """All audited and dev examples, in scope or not."""
        return [*self.audited, *self.dev, *self.out_of_scope, *self.out_of_scope_dev]

    @cached_property
    def unseen_dev(self) -> list[Example]:
        """The dev examples that the model was not trained on. It is overconfident on the others."""
        return [example for example in exclude_utterances(self.dev, self.train) if example not in self.seen_utterances]

    @cached_property
    def twin_sources(self) -> list[Example]:
        """The training examples whose twins may be trained on: none has the hash of an audited or dev example."""
        return exclude_utterances(self.train, self.held_out)

    @cached_property
    def separate_train(self) -> list[Example]:
        """`train`, without the audited examples if those were taken from it, even by way of another file."""
        train_utterances = {example.words for example in self.train}
        overlap_count = sum(example.words in train_utterances for example in self.audited)
        if overlap_count <= _MAX_INCIDENTAL_OVERLAP * len(self.audited):
            return self.train
        audited_utterances = {example.words for example in self.audited}
        return [example for example in self.train if example.words not in audited_utterances]


def exclude_utterances(examples: Sequence[Example], excluded: Sequence[Example]) -> list[Example]:
    """Return the `examples` that differ from all of `excluded` by more than case, spacing and punctuation."""
    excluded_hashes = hash_utterances(excluded)
    return [example for example in examples if hash_utterance(example.text) not in excluded_hashes]
