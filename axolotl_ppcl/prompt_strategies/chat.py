"""A chat template, reduced to the text that it renders around one user message."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from axolotl_ppcl.utils.errors import PPCLError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_USER_PLACEHOLDER, _ASSISTANT_PLACEHOLDER = "PPCL-REQUEST", "PPCL-ANSWER"


@dataclass(frozen=True)
class ChatFrame:
    """The rendered text is stored with the model, because a template's output may vary, as with the current date."""

    # The text before the user's message, and the text from its end to the assistant's first token.
    prefix: str
    suffix: str
    # The token that ends the assistant's turn.
    end_token: str
    # The recipe's `chat_template_kwargs`, which `prefix` and `suffix` were rendered with.
    template_kwargs: dict[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def from_tokenizer(
        cls, tokenizer: "PreTrainedTokenizerBase", template_kwargs: Mapping[str, Any] | None = None
    ) -> Self:
        """Render the chat template of `tokenizer` around placeholder messages."""
        options = {"enable_thinking": False, **(template_kwargs or {}), "tokenize": False}

        def render_chat(*texts: str) -> str:
            messages = [
                {"role": role, "content": text} for role, text in zip(("user", "assistant"), texts, strict=False)
            ]
            return tokenizer.apply_chat_template(messages, **options | {"add_generation_prompt": len(texts) == 1})

        prefix, placeholder, suffix = render_chat(_USER_PLACEHOLDER).partition(_USER_PLACEHOLDER)
        if not placeholder:
            raise PPCLError(
                "chat_template: the template does not render the user's message. Choose another, or remove the key."
            )
        if tokenizer.bos_token and tokenizer("")["input_ids"][:1] == [tokenizer.bos_token_id]:
            prefix = prefix.removeprefix(tokenizer.bos_token)
        conversation = render_chat(_USER_PLACEHOLDER, _ASSISTANT_PLACEHOLDER)
        trailer = conversation.rpartition(_ASSISTANT_PLACEHOLDER)[2].lstrip()
        end_tokens = [token for token in tokenizer.get_added_vocab() if trailer.startswith(token)]
        end_token = max(end_tokens, key=len, default=tokenizer.eos_token)
        return cls(prefix, suffix, end_token, _convert_to_json_values(template_kwargs))

    def has_template_kwargs(self, template_kwargs: Mapping[str, Any]) -> bool:
        return self.template_kwargs == _convert_to_json_values(template_kwargs)

    def wrap_request(self, request: str) -> str:
        # Many templates strip each message, so a chat server would send the stripped text.
        return self.prefix + request.strip() + self.suffix


def _convert_to_json_values(template_kwargs: Mapping[str, Any] | None) -> dict[str, Any]:
    """YAML parses `2025-01-31` as a date, which JSON cannot represent."""
    return json.loads(json.dumps(dict(template_kwargs or {}), default=str))
