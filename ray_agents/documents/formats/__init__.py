"""A reader for each format. Their libraries are slow to import, so a module is loaded on first use."""
