"""Recognising formats that have no reader, so that the error names the format."""

from pathlib import Path
from typing import Any

from axolotl_ppcl.utils.errors import PPCLError

from .fields import Fields
from .offsets import is_structured

_ADVICE = "Convert it to a table with the columns text and intent, and write slots as [words](slot)."
_SPREADSHEET_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"}
COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zip"}
ARCHIVE_SUFFIXES = {*COMPRESSION_SUFFIXES, ".tar", ".tgz", ".7z"}


def is_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() in _SPREADSHEET_SUFFIXES


def describe_unsupported_file(path: Path) -> str | None:
    """Return the cause and the next step if the suffix of `path` is recognised but has no reader."""
    if is_spreadsheet(path):
        return "spreadsheet files are not supported. Save each sheet as CSV UTF-8"
    if path.suffix.lower() in ARCHIVE_SUFFIXES:
        return "compressed files and archives are not supported. Extract it"
    if path.suffix.lower() == ".txt":
        return (
            "its suffix does not identify a format. Rename it to .csv, .tsv, .jsonl or .conll. "
            "Excel's Unicode Text needs .tsv, and --encoding utf-16 or `encoding: utf-16`"
        )
    return None


def check_supported_directory(directory: Path) -> None:
    """Reject a directory that is an assistant's export."""
    if (directory / "app.json").is_file() and any((directory / "utterances").glob("utterances-*.json")):
        raise PPCLError(
            f"{directory}: this is a Wit.ai export, which is not supported as a whole. "
            f"Pass {directory / 'utterances'}, which contains its examples."
        )


def check_supported_document(document: Any) -> None:
    """Reject a JSON document that is an assistant's or a labelling tool's export."""
    match document:
        case {"userSays": list()} | {"trainingPhrases": list()} | [{"data": list(), "isTemplate": _}, *_]:
            name = "a Dialogflow export"
        case [{"data": [{"text": _}, *_]}, *_] if document[0].keys() <= {"data", "id", "count", "lang", "updated"}:
            name = "a Dialogflow export"
        case {"luis_schema_version": _}:
            name = "a LUIS export"
        case {"projectFileVersion": _, "assets": _}:
            name = "an Azure CLU export"
        case {"interactionModel": _} | {"languageModel": {"intents": _}}:
            name = "an Alexa interaction model"
        case {"sampleUtterances": list()} | {"resource": {"intents": _}}:
            name = "an Amazon Lex export"
        case {"intents": [{"intent": _, "examples": list()}, *_]}:
            name = "a Watson Assistant export"
        case [{"data": dict(), "annotations": list()}, *_]:
            raise PPCLError("this is Label Studio's full JSON export, which is not supported. Export JSON-MIN or CSV.")
        case _:
            return
    raise PPCLError(f"this is {name}, which is not supported. {_ADVICE}")


def check_supported_row(row: Fields, has_utterance: bool) -> None:
    """Reject a row of a chat or function-calling data set, in which no column can serve as the intent."""
    if not has_utterance and any(is_structured(row.get(key)) for key in ("messages", "conversations", "conversation")):
        raise PPCLError(f"this row is a chat conversation, which is not supported. {_ADVICE}")
    if not has_utterance or "tools" in row:
        for key in ("answers", "output", "completion", "tool_calls", "function_call"):
            if is_structured(row.get(key)):
                raise PPCLError(
                    f"{key!r} contains tool calls or other JSON, which is not supported as a label. {_ADVICE}"
                )
