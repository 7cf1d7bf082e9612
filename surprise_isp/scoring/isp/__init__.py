"""ISP's rule: one fixed neighbourhood, with substitutes for the ratings that it lacks."""
