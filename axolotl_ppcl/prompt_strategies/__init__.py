"""Prompt formats. A recipe's `type:` names a module that defines a class called `Format`."""

from .base import PromptFormat, import_format_class
from .model_format import ModelFormat
from .pieces import Choice, Piece, Script, Text, Word

__all__ = ["Choice", "ModelFormat", "Piece", "PromptFormat", "Script", "Text", "Word", "import_format_class"]
