"""Figures: reading them from text, finding them in sources, and recomputing the arithmetic on them."""
