"""Chat messages, in the form that chat templates and OpenAI-compatible servers accept."""

from collections.abc import Sequence

type Messages = list[dict[str, str]]


def build_conversation(exchanges: Sequence[tuple[str, str]], last_request: str) -> Messages:
    """Return the (user, assistant) pairs of `exchanges` as chat messages, followed by the user's `last_request`."""
    texts = [*(text for exchange in exchanges for text in exchange), last_request]
    return [{"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(texts)]
