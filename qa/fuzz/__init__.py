"""Fuzz targets for our own parsers. See docs/fuzzing.md."""
