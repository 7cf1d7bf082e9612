"""Measures that users write as NumPy functions."""
