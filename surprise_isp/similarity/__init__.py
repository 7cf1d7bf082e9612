"""Similarity measures. Each fills one row of similarities on demand."""
