"""Options, and how they are resolved into a `RunSpec`. Every mistake is found here, before any spending."""
