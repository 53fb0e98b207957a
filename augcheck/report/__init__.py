"""Verdicts, correlations and the report. Nothing here imports torch."""
