"""The parts of `team.merge`: reading statements, comparing them, and joining rows and sources."""
