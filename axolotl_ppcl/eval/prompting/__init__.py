"""Zero- and few-shot prompting of a model that was not fine-tuned, as a baseline."""

from .model import PromptedModel, Prompting

__all__ = ["PromptedModel", "Prompting"]
