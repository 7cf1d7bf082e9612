"""Opens each kind of file or frame as a `Table`."""
