"""The lookups, regexes and synonyms of Rasa's YAML and JSON, and the entities of Snips' JSON."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from yaml import Node

from axolotl_ppcl.data.annotation import find_inline_synonyms
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.utils.text_files import read_text

from .directory import list_data_files, read_intents
from .file_splits import assign_splits
from .json_files import parse_json_document
from .rasa import MAX_ALIAS_CHARACTERS, decode_escapes, get_entries, is_name, iterate_blocks, iterate_examples
from .registry import find_directory_format, is_yaml_file

type EntryKind = Literal["value", "regex", "synonym"]

# The entity of a synonym that applies to every slot.
ANY_ENTITY = ""

_KIND_BY_YAML_KEY: dict[str, EntryKind] = {"lookup": "value", "regex": "regex", "synonym": "synonym"}


class LexiconEntry(NamedTuple):
    # The file and line.
    origin: str
    kind: EntryKind
    entity: str
    text: str
    # Synonyms only.
    canonical_value: str = ""


class InvalidEntry(NamedTuple):
    origin: str
    message: str


type Entries = Iterator[LexiconEntry | InvalidEntry]


def read_lexicon_entries(path: Path, reader_options: ReaderOptions) -> Entries:
    """Yield the entries of a file, or of those files of a directory that are not held out."""
    if not path.is_dir():
        yield from _read_file(path, reader_options)
    elif not (reader_options.name or find_directory_format(path)):
        files = [file.relative_to(path) for file in list_data_files(path)]
        entries_by_file = {file: list(_read_file(path / file, reader_options)) for file in files}
        if any(entries_by_file.values()):
            splits = assign_splits(files, lambda file: read_intents(path / file, reader_options))
            yield from (entry for file in files if splits[file] in (None, "train") for entry in entries_by_file[file])


def _read_file(path: Path, reader_options: ReaderOptions) -> Entries:
    # A FIFO can be read only once.
    if not path.is_file():
        return
    if is_yaml_file(path):
        yield from _read_rasa_yaml(path, read_text(path, reader_options.encoding))
    elif path.suffix.lower() == ".json":
        text = read_text(path, reader_options.encoding)
        if '"rasa_nlu_data"' in text or ('"utterances"' in text and '"entities"' in text):
            match parse_json_document(path, text)[0]:
                case {"rasa_nlu_data": dict(sections)}:
                    yield from _read_rasa_json(path, sections)
                case {"intents": dict(intents), "entities": dict(entities)}:
                    yield from _read_snips(path, intents, entities)


def _read_rasa_yaml(path: Path, content: str) -> Entries:
    remaining_characters = len(content) + MAX_ALIAS_CHARACTERS
    for block in iterate_blocks(path, content):
        nodes = dict(get_entries(block))
        examples = list(iterate_examples(nodes["examples"])) if "examples" in nodes else []
        remaining_characters -= sum(len(text or "-") for _, text in examples)
        if remaining_characters < 0:
            message = f"aliases repeat over {MAX_ALIAS_CHARACTERS:,} characters of values. Remove them."
            yield InvalidEntry(f"{path}:{block.start_mark.line + 1}", message)
            return
        if "intent" in nodes:
            for line_number, text in examples:
                for synonym in find_inline_synonyms(decode_escapes(text or "")):
                    yield LexiconEntry(f"{path}:{line_number}", "synonym", *synonym)
        elif key := next(filter(nodes.__contains__, _KIND_BY_YAML_KEY), None):
            yield from _read_yaml_list(path, key, nodes[key], examples)


def _read_yaml_list(path: Path, key: str, name_node: Node, examples: list[tuple[int, str | None]]) -> Entries:
    if not is_name(name_node):
        yield InvalidEntry(f"{path}:{name_node.start_mark.line + 1}", f"this `{key}` has no name. Add one.")
        return
    kind, name = _KIND_BY_YAML_KEY[key], decode_escapes(name_node.value)
    for line_number, text in examples:
        origin = f"{path}:{line_number}"
        if text is None:
            yield InvalidEntry(origin, f"this is not a {kind}. Under `examples: |`, start each line with a dash.")
        else:
            yield from _create_rasa_entry(origin, kind, name, text if kind == "regex" else decode_escapes(text))


def _read_rasa_json(path: Path, sections: dict[str, Any]) -> Entries:
    layouts: list[tuple[str, EntryKind, str, str]] = [
        ("lookup_tables", "value", "name", "elements"),
        ("regex_features", "regex", "name", "pattern"),
        ("entity_synonyms", "synonym", "value", "synonyms"),
    ]
    for section, kind, name_key, texts_key in layouts:
        for item in _get_objects(sections, section):
            origin, name = f"{path}:{item.line_number}", item.get(name_key)
            texts = [item.get(texts_key)] if kind == "regex" else item.get(texts_key)
            if _is_scalar(name) and isinstance(texts, list) and all(map(_is_scalar, texts)):
                for text in texts:
                    yield from _create_rasa_entry(origin, kind, str(name), str(text))
            else:
                expected_type = "a string" if kind == "regex" else "a list of strings"
                yield InvalidEntry(origin, f'expected "{name_key}", and "{texts_key}" as {expected_type}. Correct it.')
    for example in _get_objects(sections, "common_examples"):
        for slot in _get_objects(example, "entities"):
            match example.get("text"), slot:
                case str(text), {"start": int(start), "end": int(end), "entity": str(entity), "value": value}:
                    synonym = text[start:end].strip()
                    # Offsets after an emoji may count UTF-16 code units, so they may select other characters.
                    if synonym and _is_scalar(value) and synonym != str(value) and max(text[:end]) <= "\uffff":
                        yield LexiconEntry(f"{path}:{slot.line_number}", "synonym", entity, synonym, str(value))


def _create_rasa_entry(origin: str, kind: EntryKind, name: str, text: str) -> Entries:
    """`name` is the entity of a value or a regex, and the canonical value of a synonym."""
    if (text := text.strip()) and (name := name.strip()):
        entity, canonical_value = (ANY_ENTITY, name) if kind == "synonym" else (name, "")
        yield LexiconEntry(origin, kind, entity, text, canonical_value)


def _read_snips(path: Path, intents: dict[str, Any], entities: dict[str, Any]) -> Entries:
    labels_by_entity = defaultdict[str, set[str]](set)
    for utterance in (utterance for intent in intents.values() for utterance in _get_objects(intent, "utterances")):
        for chunk in _get_objects(utterance, "data"):
            if entity := chunk.get("entity"):
                labels_by_entity[str(entity)].add(str(chunk.get("slot_name") or entity).strip())
    all_labels = set().union(*labels_by_entity.values())
    for entity, body in entities.items():
        # An unused entity keeps its name, so that `ppcl check` reports it.
        labels = sorted(labels_by_entity.get(entity) or {entity} - all_labels)
        for item in _get_objects(body, "data"):
            origin, value, synonyms = f"{path}:{item.line_number}", item.get("value"), item.get("synonyms") or []
            if not (_is_scalar(value) and isinstance(synonyms, list) and all(map(_is_scalar, synonyms))):
                yield InvalidEntry(origin, 'expected "value", and "synonyms" as a list of strings. Correct it.')
                continue
            for label in labels if (value := str(value).strip()) else ():
                yield LexiconEntry(origin, "value", label, value)
                create_synonym = partial(LexiconEntry, origin, "synonym", label, canonical_value=value)
                if body.get("use_synonyms", True):
                    yield from map(create_synonym, filter(None, (str(synonym).strip() for synonym in synonyms)))


def _get_objects(parent: object, key: str) -> list[Any]:
    """Return the JSON objects in the list `parent[key]`, if there is one. Each has a `line_number`."""
    items = parent.get(key) if isinstance(parent, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float)
