"""Ray: starting or joining it, and keeping the actors alive. No other package imports it."""
