from ray_agents.cli import main

main()
