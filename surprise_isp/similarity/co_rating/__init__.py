"""Measures over the ratings that two users, or two items, have in common."""
