"""The Surprise algorithms: one base class, and each algorithm with only its own rule."""
