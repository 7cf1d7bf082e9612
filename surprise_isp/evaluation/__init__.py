"""Metrics, comparisons and their plots."""
