"""The user's files: reading them, cutting them into passages, indexing and ranking."""
