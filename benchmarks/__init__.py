"""Run each module from the top of the repository, as `python -m benchmarks.NAME`."""
