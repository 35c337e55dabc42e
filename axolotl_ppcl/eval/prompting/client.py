"""A client for OpenAI-compatible chat servers."""

import logging
import os
from contextlib import suppress
from threading import Lock
from typing import Any

from openai import APIStatusError, Omit, OpenAI, OpenAIError

from axolotl_ppcl.utils.parsing import load_json

from .request import Reply, Request

LOG = logging.getLogger(__name__)

_MAX_RETRIES = 5
# Reasoning models spend their token limit on reasoning before they write any content.
_REASONING_TOKEN_BUDGET = 8192
# These statuses reject one request, for its content or length. Any other status would fail every request.
_REJECTION_STATUSES = (400, 413, 422)


class ChatClient:
    """Adapts its parameters to what the model accepts. Thread-safe."""

    def __init__(self, url: str, model_name: str) -> None:
        # By default, the client would send the user's OpenAI key, account and custom headers to any server at `url`.
        api_key = os.environ.get("PPCL_API_KEY") or "none"
        custom_headers = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        custom_names = [line.partition(":")[0].strip() for line in custom_headers]
        headers: dict[str, Any] = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom_names], Omit())
        headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {api_key}"
        self._client = OpenAI(base_url=url, api_key=api_key, default_headers=headers, max_retries=_MAX_RETRIES)
        self._model_name, self._lock = model_name, Lock()
        self._unsupported_parameters: frozenset[str] = frozenset()
        self._extra_token_count = 0

    def fetch_reply(self, request: Request) -> Reply:
        extra_token_count = self._extra_token_count
        reply = self._negotiate_parameters(request, extra_token_count)
        # A truncated reply needs the higher limit, and a rejected request may exceed the context length with it.
        if (reply.error and not reply.is_truncated) if extra_token_count else reply.is_truncated:
            extra_token_count = 0 if extra_token_count else _REASONING_TOKEN_BUDGET
            second_reply = self._negotiate_parameters(request, extra_token_count)
            if not (second_reply.error or second_reply.is_truncated):
                self._extra_token_count = extra_token_count
            return reply if second_reply.error else second_reply
        return reply

    def _negotiate_parameters(self, request: Request, extra_token_count: int) -> Reply:
        """Retry without each parameter that a rejection names, and omit it from later requests if that succeeds."""
        unsupported = self._unsupported_parameters
        while True:
            try:
                reply = self._post_request(request, extra_token_count, unsupported)
                break
            except APIStatusError as error:
                if error.status_code not in _REJECTION_STATUSES:
                    raise
                cause = getattr(error, "param", None) or error.message
                rejected = [name for name in ("max_tokens", "temperature") if name in cause and name not in unsupported]
                if not rejected:
                    return Reply("", error=error.message[:300])
                unsupported |= {rejected[0]}
        with self._lock:
            if "temperature" in unsupported - self._unsupported_parameters:
                LOG.warning(
                    f"{self._model_name} rejects temperature=0, so its replies are sampled and vary between runs."
                )
            self._unsupported_parameters |= unsupported
        return reply

    def _post_request(self, request: Request, extra_token_count: int, unsupported: frozenset[str]) -> Reply:
        # `max_tokens` is tried first: older servers ignore `max_completion_tokens` and generate without a limit.
        limit_name = "max_completion_tokens" if "max_tokens" in unsupported else "max_tokens"
        parameters: dict[str, Any] = {
            limit_name: request.max_new_tokens + extra_token_count,
            **({} if "temperature" in unsupported else {"temperature": 0}),
            "messages": request.messages,
        }
        response = self._client.chat.completions.with_raw_response.create(model=self._model_name, **parameters)
        with suppress(ValueError):
            match load_json(response.text):
                case {"choices": [dict(choice), *_]}:
                    return _parse_choice(choice)
                case {"choices": [] | None}:
                    return Reply("", error="the reply has no choices")
        raise OpenAIError("The reply is not a chat completion")


def _parse_choice(choice: dict[str, Any]) -> Reply:
    finish_reason = choice.get("finish_reason")
    is_truncated = finish_reason == "length"
    match choice.get("message"):
        case _ if finish_reason in ("content_filter", "error", "abort"):
            return Reply("", error=f"the server stopped the reply (finish_reason={finish_reason!r})")
        case {"content": str(text)} if text or not is_truncated:
            return Reply(text, is_truncated)
        case {"content": list(parts)}:
            texts = [part.get("text") for part in parts if isinstance(part, dict)]
            return Reply("".join(text for text in texts if isinstance(text, str)), is_truncated)
    return Reply("", is_truncated, f"the reply has no message content (finish_reason={finish_reason!r:.40})")
