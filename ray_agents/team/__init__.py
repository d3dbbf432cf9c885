"""The orchestrator and its workers: money, messages, placement and merging. Nothing here imports Ray."""
