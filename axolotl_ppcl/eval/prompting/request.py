"""A request to a chat model, and its reply."""

from typing import NamedTuple

from axolotl_ppcl.modeling.chat import Messages


class Request(NamedTuple):
    messages: Messages
    max_new_tokens: int


class Reply(NamedTuple):
    text: str
    is_truncated: bool = False
    # The reason why there is no text.
    error: str | None = None
