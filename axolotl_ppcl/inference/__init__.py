"""Loading a trained model and predicting with it. A backend imports torch only when a model is opened."""

from .predictor import Predictor

__all__ = ["Predictor"]
