"""What must work once the lighter extras are installed."""

import json
import subprocess
import sys
from importlib import import_module

for module in ("ray_agents.server.app", "ray_agents.server.mcp", "ray_agents.tools.mcp", "psycopg"):
    import_module(module)

command = [sys.executable, "-m", "ray_agents", "doctor", "--json", "--inline", "--search", "none"]
model = ["--model", "bedrock/global.anthropic.claude-haiku-5-5", "--base-url", "http://127.0.0.1:1"]
lines = json.loads(subprocess.run([*command, *model], capture_output=True, check=True).stdout)
(extras,) = [line["text"] for line in lines if line["topic"] == "extras"]
assert extras.startswith("aws, azure, google, mcp, otel, postgres, serve"), extras
print("The extras work.")
