"""Each kind of container, opened as a table of rows."""
