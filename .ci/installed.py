"""What must work with no extras and no checkout. Run it in an empty folder."""

import subprocess
from pathlib import Path

from ray_agents import ask
from ray_agents.testing import ScriptedModel, call


def command(*args):
    done = subprocess.run(["ray-agents", *args], capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


Path("bridge.md").write_text("The Ness Bridge opened in 1932.")
first_step = [call("search", query="Ness Bridge"), call("load_skill", name="multi-hop")]
model = ScriptedModel(lambda r: first_step if r.tools and len(r.messages) == 1 else "It opened in 1932 [1].")
result = ask("When?", docs="bridge.md", model=model, effort="ultra")
assert len({agent.pid for agent in result.agents if agent.role == "researcher"}) == 3, result
assert result.citations[0].quote == "The Ness Bridge opened in 1932.", result
assert "verifier" in command("roles")
assert "wide-search" in command("skills")
assert "ultra@" in command("levels")
assert "The Ness Bridge opened in 1932." in command("show", result.run_id, "--html")
assert "ray-agents[local]" in command("ask", "When?", "--docs", "bridge.md", "--model", "local")
assert "ray-agents[serve]" in command("serve")
assert "ray-agents[mcp]" in command("mcp")
print("The wheel works.")
