"""Devices, model loading, the LM head and distributed execution, on torch and transformers."""
