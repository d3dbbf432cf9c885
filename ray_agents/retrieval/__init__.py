"""Searching documents for an agent: retrievers, the models that rank, and what serves them."""
