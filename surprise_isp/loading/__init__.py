"""Files and frames in. pyarrow is imported on first use, not with the package."""
