"""Ratings as arrays, and the ways in: trainsets, files, frames, folds and synthetic sets."""
