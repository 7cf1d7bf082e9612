"""RPA's rule: a neighbour that lacks the rating is given its own estimate of it."""
