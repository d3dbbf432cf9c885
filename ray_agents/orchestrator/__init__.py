"""What runs in the orchestrator's actor: the ledger, the tree of agents, the scheduler and plans."""
