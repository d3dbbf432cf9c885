"""The shipped plans. Each uses only what `ray_agents` exports, so a copy of one is a plan of your own."""
