"""Metrics, confidence intervals, reports, the release gate and the prompting baseline. Importing it needs no torch."""
