"""Ranking, explanations and the model file format, on arrays."""
