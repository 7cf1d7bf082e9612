"""What every layer needs: threads, caches, selection, limits and option checks."""
