"""Parsing YAML and JSON within limits, so that a small file cannot exhaust the stack or the memory."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import yaml

from .errors import PPCLError

MAX_NESTING_DEPTH = 100
# The total number of nodes that a YAML document's aliases may expand to.
MAX_ALIAS_NODE_COUNT = 100_000

_DEPTH_MESSAGE = f"lists and mappings are nested over {MAX_NESTING_DEPTH} deep"
# The closing quote is optional, so that an unterminated string is scanned once.
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|(?P<open>[\[{])|(?P<close>[\]}])')
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def load_json(text: str) -> Any:
    """Parse like `json.loads`, and raise `JSONDecodeError` also for deep nesting and for oversized integers."""
    return _parse_json(text, json.loads)


def load_json_prefix(text: str, object_pairs_hook: Callable[[list[tuple[str, Any]]], object]) -> tuple[Any, int]:
    """Return the first JSON value in `text` and its end offset, with the limits of `load_json`."""
    decoder = json.JSONDecoder(object_pairs_hook=object_pairs_hook)
    return _parse_json(text, partial(decoder.raw_decode, idx=len(text) - len(text.lstrip())))


def _parse_json[T](text: str, parse: Callable[[str], T]) -> T:
    if text.count("[") + text.count("{") > MAX_NESTING_DEPTH:
        depth = 0
        for token in _JSON_TOKEN.finditer(text):
            depth += (token.lastgroup == "open") - (token.lastgroup == "close")
            if depth > MAX_NESTING_DEPTH:
                raise json.JSONDecodeError(_DEPTH_MESSAGE, text, token.start())
    try:
        return parse(text)
    except json.JSONDecodeError:
        raise
    except ValueError:
        max_digits = sys.get_int_max_str_digits()
        if not (integer := re.search(rf"(?<!\d)\d{{{max_digits + 1}}}", text)):
            raise
        raise json.JSONDecodeError(f"an integer has over {max_digits:,} digits", text, integer.start()) from None


def load_yaml(text: str, source: object) -> Any:
    """Parse like `yaml.safe_load`, and reject duplicate keys. Errors name `source` and the line."""
    with _locate_yaml_errors(text, source):
        _check_yaml_limits(text)
        return yaml.load(text, _StrictLoader)


def compose_yaml(text: str, source: object) -> yaml.Node | None:
    """Return the document's root node, or None if it is empty. Errors name `source` and the line."""
    with _locate_yaml_errors(text, source):
        _check_yaml_limits(text)
        return yaml.compose(text, _SafeLoader)


def check_yaml(text: str, source: object) -> None:
    """Run the checks of `load_yaml` on a document that another library constructs."""
    with _locate_yaml_errors(text, source):
        _check_yaml_limits(text)
        yaml.compose(text, _StrictLoader)


class _StrictLoader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        first_entries: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                first_key, first_value = first_entries.setdefault(key.value, (key, value))
                # Only scalars compare equal: a duplicate key with the same scalar value is harmless.
                if value.value != first_value.value:
                    problem = f"`{key.value}` is already set on line {first_key.start_mark.line + 1}; keep only one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
            # Hexadecimal integers have no digit limit until they are formatted.
            return int(str(value)) if type(value) is int else value
        except (ValueError, LookupError, AttributeError):
            problem = f"{node.value!r:.40} is not a valid {node.tag.rpartition(':')[2]}, or is too long for one"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


def _check_yaml_limits(text: str) -> None:
    """Scan the parser's events, which needs no recursion. libyaml's composer recurses in C, and can segfault."""
    node_count = alias_node_count = max_depth = 0
    # For each open collection: its anchor, and `node_count` and `max_depth` before it.
    stack: list[tuple[str | None, int, int]] = []
    # For each anchored collection: its node count and its depth.
    anchor_sizes: dict[str | None, tuple[int, int]] = {}
    event: Any
    for event in yaml.parse(text, _SafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            node_count += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append((event.anchor, node_count, max_depth))
            node_count, max_depth = node_count + 1, len(stack)
            # An alias inside its own anchor expands infinitely.
            anchor_sizes[event.anchor] = MAX_ALIAS_NODE_COUNT + 1, 0
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, previous_count, previous_depth = stack.pop()
            anchor_sizes[anchor] = node_count - previous_count, max_depth - len(stack)
            max_depth = max(max_depth, previous_depth)
        elif isinstance(event, yaml.AliasEvent):
            expanded_count, depth = anchor_sizes.get(event.anchor, (1, 0))
            node_count, alias_node_count = node_count + expanded_count, alias_node_count + expanded_count
            max_depth = max(max_depth, len(stack) + depth)
        if max_depth > MAX_NESTING_DEPTH:
            raise yaml.MarkedYAMLError(problem=_DEPTH_MESSAGE, problem_mark=event.start_mark)
        if alias_node_count > MAX_ALIAS_NODE_COUNT:
            problem = f"aliases expand to over {MAX_ALIAS_NODE_COUNT:,} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


@contextmanager
def _locate_yaml_errors(text: str, source: object) -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        if mark and isinstance(error, yaml.scanner.ScannerError) and mark.index < len(text):
            # libyaml does not name the invalid character, which is often a tab.
            problem = f"{problem} ({text[mark.index]!r} in column {mark.column + 1})"
        raise PPCLError(f"{source}:{mark.line + 1 if mark else 1}: {problem}. Correct the YAML.") from None
