"""Measures that compare whole distributions of ratings, and so need no co-ratings."""
