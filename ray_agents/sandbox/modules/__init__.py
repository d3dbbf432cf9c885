"""Modules that Monty lacks, or lacks part of. They run inside it, so they keep to its subset of Python."""
