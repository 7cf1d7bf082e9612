"""Finds the separator, the header and the role of each column, from the first rows."""
