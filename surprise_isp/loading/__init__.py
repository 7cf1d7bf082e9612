"""Files and frames in. Only `ratings` is imported with the package; pyarrow loads on first use."""
