"""Top-N lists from ratings and any function that estimates."""
