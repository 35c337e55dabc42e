"""Rasa's NLU files. They are read as YAML nodes, which keep their line numbers and leave `yes` and `007` as text."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from axolotl_ppcl.data.annotation import parse_annotation
from axolotl_ppcl.data.fields import Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.parsing import compose_yaml
from axolotl_ppcl.utils.text_files import read_text

_LOG = logging.getLogger(__name__)

_NLU_KEY = re.compile(r"""^["']?nlu["']?\s*:""", re.MULTILINE | re.IGNORECASE)
_NON_EXAMPLE_KEYS = {"synonym", "regex", "lookup"}
_LANGUAGE_KEY = re.compile(rb"""^\W{0,4}language["']?\s*:""", re.MULTILINE)
_UNICODE_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})+")
# The number of characters of examples that aliases may add to a file.
MAX_ALIAS_CHARACTERS = 1_000_000


def is_nlu_file(path: Path) -> bool:
    """Return whether `path` has an `nlu:` key and examples. An endpoints.yml may have the key alone.

    This matches in any encoding, so that `read_rasa` reports a wrong one and the file is not skipped silently.
    """
    text = path.read_text("ascii", "ignore").replace("\0", "")
    return bool(_NLU_KEY.search(text)) and "examples" in text


def read_rasa(path: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    content = read_text(path, reader_options.encoding)
    blocks, remaining_characters = iterate_blocks(path, content), len(content) + MAX_ALIAS_CHARACTERS
    context = {"locale": language} if (language := _find_language(path)) else {}
    for block in blocks:
        nodes, origin = dict(entries := get_entries(block)), f"{path}:{block.start_mark.line + 1}"
        if nodes.keys() & _NON_EXAMPLE_KEYS and "intent" not in nodes:
            continue
        has_unique_keys = len(nodes) == len(entries)
        if has_unique_keys and nodes.keys() - {"metadata"} == {"intent"} and is_name(nodes["intent"]):
            _LOG.warning("%s: the intent %r has no examples.", origin, nodes["intent"].value)
            continue
        if not (has_unique_keys and "examples" in nodes and isinstance(nodes.get("intent"), ScalarNode)):
            message = "expected one `- intent: name` with its `examples:` here. Check the spelling and the dash."
            yield Row(origin, {}, message)
            continue
        remaining_characters -= _count_characters(block)
        if remaining_characters < 0:
            raise PPCLError(
                f"{origin}: aliases repeat over {MAX_ALIAS_CHARACTERS:,} characters of examples. Remove them."
            )
        intent = decode_escapes(nodes["intent"].value)
        for line_number, text in iterate_examples(nodes["examples"]):
            try:
                if text is None:
                    raise PPCLError("this is not an example. Under `examples: |`, start each line with a dash.")
                annotated_text = parse_annotation(decode_escapes(text), rasa_only=True)
                yield Row(f"{path}:{line_number}", {"text": annotated_text, "intent": intent, **context})
            except PPCLError as error:
                yield Row(f"{path}:{line_number}", {}, str(error))


def iterate_blocks(path: Path, content: str) -> Iterator[Node]:
    """Return the items of the `nlu:` list in `content`, the text of `path`."""
    sections = [node for key, node in get_entries(compose_yaml(content, path)) if key == "nlu"]
    if not sections or any(not isinstance(section, SequenceNode) and section.value for section in sections):
        raise PPCLError(f"{path}: there is no `nlu:` list here. Pass a Rasa NLU file, or a directory of them.")
    return (block for section in sections for block in section.value)


def _find_language(path: Path) -> str | None:
    """Return `language:` from the config.yml of the project that contains the NLU file `path`."""
    parents = path.absolute().parents
    for directory in [*parents[:2], *(parent.parent for parent in parents if parent.name in ("data", "tests"))]:
        for config_path in (directory / "config.yml", directory / "config.yaml"):
            if config_path.is_file() and _LANGUAGE_KEY.search(config_path.read_bytes()):
                language = dict(get_entries(compose_yaml(read_text(config_path), config_path))).get("language")
                return language.value if language and is_name(language) else None
    return None


def _count_characters(node: Node) -> int:
    """Return the total length of the scalars under `node`, with aliases expanded."""
    if isinstance(node, ScalarNode):
        return len(node.value)
    children = node.value if isinstance(node, SequenceNode) else (value for _, value in node.value)
    return sum(map(_count_characters, children))


def is_name(node: Node) -> bool:
    """Return whether `node` is a non-null scalar on one line. A multi-line scalar is a result of wrong indentation."""
    return (
        isinstance(node, ScalarNode) and node.start_mark.line == node.end_mark.line and not node.tag.endswith(":null")
    )


def decode_escapes(text: str) -> str:
    r"""Decode `\u00e9` in any scalar style, as Rasa does. An unpaired surrogate remains, and its row is rejected."""

    def decode_match(escapes: re.Match[str]) -> str:
        code_units = escapes[0].encode().decode("unicode_escape").encode("utf-16", "surrogatepass")
        return code_units.decode("utf-16", "surrogatepass")

    return _UNICODE_ESCAPES.sub(decode_match, text)


def iterate_examples(node: Node) -> Iterator[tuple[int, str | None]]:
    """Yield the line number and text of each example. The text is None if the entry is malformed."""
    if isinstance(node, SequenceNode):
        for item in node.value:
            text = dict(get_entries(item)).get("text", item)
            yield text.start_mark.line + 1, text.value if isinstance(text, ScalarNode) else None
    elif isinstance(node, ScalarNode) and (node.style == "|" or not node.value or node.style in ('"', "'")):
        for offset, line in enumerate(map(str.strip, node.value.split("\n")), 1 + (node.style == "|")):
            if line and not line.startswith("#"):
                yield node.start_mark.line + offset, line[1:] if line.startswith("-") else None
    else:
        # Any other style folds the lines into one.
        yield node.start_mark.line + 1, None


def get_entries(node: Node | None) -> list[tuple[str, Node]]:
    return [(str(key.value).lower(), value) for key, value in node.value] if isinstance(node, MappingNode) else []
