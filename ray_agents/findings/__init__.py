"""Checking and merging the statements that agents make."""
