"""What runs in an agent's actor: building agents, running them, and talking to the orchestrator."""
