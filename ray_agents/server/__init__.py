"""The HTTP server, the run page, MCP and traces. Each needs its extra, so nothing is imported here."""
