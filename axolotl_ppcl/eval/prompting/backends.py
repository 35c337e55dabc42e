"""Running a chat model in this process or on a server. Each backend yields (request index, reply) pairs."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from axolotl_ppcl.modeling.batching import batch_by_length
from axolotl_ppcl.utils.errors import PPCLError

from .request import Reply, Request

_DEFAULT_BATCH_SIZE = 16
_DEFAULT_CONCURRENCY = 4
# If this many requests fail before any succeeds, the cause is the settings and not the utterances.
_MAX_INITIAL_FAILURES = 16


def generate_local_replies(
    model_name: str, requests: Sequence[Request], batch_size: int | None, trust_remote_code: bool
) -> Iterator[tuple[int, Reply]]:
    from axolotl_ppcl.modeling.generation import TextGenerator

    generator = TextGenerator(model_name, trust_remote_code)
    if not generator.is_chat:
        raise PPCLError(f"{model_name} has no chat template. Name an instruction-tuned model, or leave out --shots.")
    prompts = [generator.encode_chat(request.messages) for request in requests]
    context_length = getattr(generator.model.config.get_text_config(), "max_position_embeddings", None)
    max_length = max(len(prompt) + request.max_new_tokens for prompt, request in zip(prompts, requests, strict=True))
    if context_length and max_length > context_length:
        raise PPCLError(
            f"{model_name} has a context length of {context_length} tokens, and a prompt with its reply may need "
            f"{max_length}. Lower --shots."
        )
    generator.prefill_prefix(min(prompts), max(prompts))
    for indices in batch_by_length(prompts, batch_size or _DEFAULT_BATCH_SIZE):
        max_new_tokens = max(requests[index].max_new_tokens for index in indices)
        outputs = generator.generate([prompts[index] for index in indices], max_new_tokens)
        yield from zip(indices, (Reply(text, not has_ended) for text, has_ended in outputs), strict=True)


def fetch_server_replies(
    url: str, model_name: str, requests: Sequence[Request], concurrency: int | None
) -> Iterator[tuple[int, Reply]]:
    from openai import OpenAIError

    from .client import ChatClient

    pool, has_succeeded = ThreadPoolExecutor(concurrency or _DEFAULT_CONCURRENCY), False
    try:
        for index, reply in enumerate(pool.map(ChatClient(url, model_name).fetch_reply, requests)):
            has_succeeded = has_succeeded or not reply.error
            if not has_succeeded and index + 1 == min(len(requests), _MAX_INITIAL_FAILURES):
                raise OpenAIError(f"No request succeeded: {reply.error}")
            yield index, reply
    except (OpenAIError, ValueError) as error:
        raise PPCLError(
            f"{url}: {str(error)[:300].rstrip('.')}. Check the URL, which usually ends in /v1, "
            "the model's name, and the key in PPCL_API_KEY."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
