"""The key-free model: a llama.cpp server on loopback, in a process that cannot outlive its caller."""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ray_agents.core.errors import UsageError
from ray_agents.models.weights import chat_template, gguf_file, template_in

NOT_INSTALLED = (
    "The local model is not installed: run pip install 'ray-agents[local]', or set a provider's key."
)
_EXTRA = ("xllamacpp", "huggingface_hub", "gguf", "numpy")
_SERVER = Path(__file__).with_name("llama_server.py")

# Goes before a template that offers tools but leaves past calls out of the history, as SmolLM3's does.
# The model then sees what it has asked for, and llama.cpp learns from it how to parse a call.
_SHOW_CALLS = """\
{%- set shown = namespace(messages=[], text="") %}
{%- for m in messages %}
  {%- set shown.text = m.content or "" %}
  {%- for c in m.tool_calls or [] %}
    {%- set shown.text = shown.text + '<tool_call>\\n{"name": "' + c.function.name + '", "arguments": '
      + (c.function.arguments | tojson) + '}\\n</tool_call>' %}
  {%- endfor %}
  {%- set shown.messages = shown.messages + [{"role": m.role, "content": shown.text}] %}
{%- endfor %}
{%- set messages = shown.messages -%}
"""


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, _EXTRA))


def uses_tools(name: str) -> bool:
    """Whether the model's own chat template shows it tools. The default model's does not."""
    return name != "local" and is_installed() and _offers_tools(chat_template(name))


def _offers_tools(template: str) -> bool:
    return bool(re.search(r"\{[{%][^}]*(?<![.'\"])\btools\b", template))


@contextmanager
def serve_local(name: str, context_window: int) -> Iterator[str]:
    """Run the model, and yield its base URL. Entering blocks until it is downloaded and loaded."""
    if not is_installed():
        raise UsageError(NOT_INSTALLED)
    path = gguf_file(name)
    command = [sys.executable, "-P", str(_SERVER), str(path), str(context_window), str(os.getpid())]
    if _offers_tools(template := template_in(path)) and "tool_calls" not in template:
        command.append(_SHOW_CALLS + template)
    with (
        tempfile.TemporaryFile() as log,
        # In a group of its own it is spared Ctrl-C. In a session of its own it would escape `nice` too.
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, process_group=0
        ) as server,
    ):
        try:
            assert server.stdout
            if not (address := server.stdout.readline().decode().strip()):
                log.seek(0)
                cause = _first_error(log.read().decode(errors="replace")) or f"exit code {server.wait()}"
                raise UsageError(
                    f"llama.cpp could not load {path} ({cause}). "
                    "Check that it is a whole GGUF file and fits in memory."
                )
            yield f"{address}/v1"
        finally:
            server.kill()


def _first_error(log: str) -> str:
    lines = (
        line for line in log.splitlines() if any(w in line.lower() for w in ("error", "fail", "invalid"))
    )
    return next(lines, "").rpartition(": ")[2].strip()[:200]
