"""Model files: the archive, the stored ratings, and the migrations between formats."""
