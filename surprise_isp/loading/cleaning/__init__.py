"""Turns the columns of a `Table` into ids and ratings, and leaves out what is no rating."""
