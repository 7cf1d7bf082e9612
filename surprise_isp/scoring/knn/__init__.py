"""Surprise's rule: the nearest neighbours among those that have the rating."""
