"""An `IntentSlotModel` that prompts a chat model."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.modeling.distributed import SINGLE_PROCESS, DistributedContext

from .backends import fetch_server_replies, generate_local_replies
from .request import Reply, Request
from .task import PromptingTask

LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prompting:
    """The settings for zero- or few-shot prompting.

    Attributes:
        train: The examples that define the label set, and from which the few-shot examples are sampled.
        shots: The number of few-shot examples.
        server: The base URL of an OpenAI-compatible server. If None, the model is loaded in this process.
    """

    train: Sequence[Example]
    shots: int = 0
    server: str | None = None


@dataclass(frozen=True)
class PromptedModel:
    model_name: str
    prompting: Prompting
    seed: int = 0
    batch_size: int | None = None
    trust_remote_code: bool = False

    def answer(
        self,
        utterances: Sequence[Words],
        progress_label: str | None = None,
        distributed: DistributedContext = SINGLE_PROCESS,
        intent_only: bool = False,
    ) -> list[Prediction]:
        """Return one prediction for each utterance, with one request for each distinct utterance."""
        task = PromptingTask.from_examples(self.prompting.train, self.prompting.shots, self.seed, utterances)
        shard = distributed.select_shard(sorted(set(utterances) - {()}))
        indexed_replies = self._send_requests(list(map(task.build_request, shard))) if shard else iter(())
        progress = distributed.track_progress(indexed_replies, progress_label, len(shard))
        replies = distributed.merge_shards({shard[index]: reply for index, reply in progress})
        predictions = {words: _parse_reply(task, words, reply) for words, reply in replies.items()}
        if not distributed.rank:
            _log_failures([replies[words] for words in replies if predictions[words].intent is None], len(replies))
        return [predictions.get(words, Prediction(())) for words in utterances]

    def _send_requests(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if self.prompting.server:
            return fetch_server_replies(self.prompting.server, self.model_name, requests, self.batch_size)
        return generate_local_replies(self.model_name, requests, self.batch_size, self.trust_remote_code)


def _parse_reply(task: PromptingTask, words: Words, reply: Reply) -> Prediction:
    if reply.error:
        return Prediction(words, output=f"No answer: {reply.error}")
    return task.parse_output(words, reply.text)


def _log_failures(unparsed_replies: Sequence[Reply], request_count: int) -> None:
    causes = [
        reply.error or "the token limit was reached" for reply in unparsed_replies if reply.error or reply.is_truncated
    ]
    if causes:
        LOG.warning(
            f"{len(causes):,} of {request_count:,} utterances got no complete reply, and are scored as wrong. "
            f"The first cause: {causes[0]}"
        )
