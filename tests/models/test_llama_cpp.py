"""All three protocols against a real server and a real model. Shapes are checked, and never answers."""

import json
from dataclasses import replace
from pathlib import Path

import anyio
import pytest
from huggingface_hub import hf_hub_download

from ray_agents import Middleware
from ray_agents.catalog.levels import load_level
from ray_agents.core.errors import ModelError
from ray_agents.core.messages import Message, Request, ToolCall
from ray_agents.core.specs import ModelSpec
from ray_agents.models.client import connect
from ray_agents.models.convert import convert
from ray_agents.models.http import http_client
from ray_agents.models.local import serve_local
from ray_agents.models.providers import resolve
from tests.models.official import read_by_sdk, read_by_us
from tests.models.wiring import FACT, SEARCH, answered, body_of, both_ways, complete, protocols
from tests.support.local_model import REPO, TINY, WINDOW, local_model  # noqa: F401

pytestmark = pytest.mark.slow

STORY = Request("Be helpful.", (Message("user", "Tell a long story about the sea."),), max_output_tokens=8)

# The model's own template drops tools. This one shows them and, as SmolLM3's does, leaves out past calls.
TEMPLATE = """\
{%- if tools %}<|im_start|>system
Call a tool for every question. Tools: {{ tools | map(attribute='function') | list | tojson }}<|im_end|>
{% endif %}
{%- for m in messages %}<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}
{{ m.content or '' }}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture(scope="module")
def url(request):
    return request.getfixturevalue("local_model")


@pytest.fixture(scope="module")
def with_tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        (folder / name).symlink_to(Path(hf_hub_download(REPO, name)))
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"chat_template": TEMPLATE}))
    convert(folder, folder / "tools.gguf")
    yield f"local/{folder}/tools.gguf"
    (folder / "tools.gguf").unlink()


@pytest.fixture(scope="module")
def url_with_tools(with_tools):
    with serve_local(with_tools, 4096) as url:
        yield url


@protocols
async def test_streamed_and_whole_replies_agree_on_one_connection_pool(url, name):
    pieces = []
    async with http_client() as client:
        streamed = await connect(ModelSpec(name, url), None, client).complete(STORY, pieces.append)
        whole = await connect(ModelSpec(name, url, stream=False), None, client).complete(STORY)
    assert "".join(pieces) == streamed.message.text != ""
    assert whole.message.text
    assert streamed.truncated and whole.truncated
    assert streamed.tokens.output == whole.tokens.output == 8
    assert streamed.tokens.input == whole.tokens.input > whole.tokens.cached > 10


@protocols
async def test_the_official_sdk_reads_what_we_read(url, name):
    await complete(name, url, STORY)  # so that both find the prompt in the cache
    ours = read_by_us(await complete(name, url, STORY))
    assert read_by_sdk(name, url, await body_of(name, STORY, stream=False), strict=False) == ours


@protocols
@both_ways
async def test_overflow(url, name, stream):
    with pytest.raises(ModelError) as caught:
        await complete(name, url, Request("", (Message("user", "word " * 2 * WINDOW),)), stream=stream)
    assert (caught.value.kind, caught.value.billed) == ("overflow", False)


@protocols
@both_ways
async def test_a_tool_call_is_parsed_and_its_result_accepted(url_with_tools, name, stream):
    history = []
    for n, topic in enumerate(["tides", "volcanoes", "glaciers"]):
        history += [
            Message("user", f"Search for {topic}."),
            Message("assistant", calls=(ToolCall(f"c{n}", "search", {"query": topic}),)),
            Message("tool", "Done.", call_id=f"c{n}"),
        ]
    request = Request("", (*history, Message("user", "Search for comets.")), (SEARCH,), max_output_tokens=48)
    reply = await complete(name, url_with_tools, request, stream=stream)
    call = reply.message.calls[0]
    assert (call.name, list(call.arguments), call.problem) == ("search", ["query"], None)

    request = replace(request, messages=(*request.messages, *answered(reply)), max_output_tokens=2)
    assert (await complete(name, url_with_tools, request, stream=stream)).tokens.input > reply.tokens.input


async def test_a_schema_is_enforced(url):
    schema = {"type": "object", "properties": {"wet": {"type": "boolean"}}, "required": ["wet"]}
    request = replace(STORY, output_schema=schema | {"additionalProperties": False}, max_output_tokens=64)
    assert json.loads((await complete("local", url, request)).message.text).keys() == {"wet"}


async def test_requests_queue_without_timing_out(url):
    replies = []

    async def one():
        replies.append(await complete("local", url, replace(STORY, max_output_tokens=3), silence=0.001))

    async with anyio.create_task_group() as group:
        for _ in range(12):
            group.start_soon(one)
    assert [reply.tokens.output for reply in replies] == [3] * 12


async def test_a_model_whose_template_has_tools_runs_the_loop(with_tools, ask):
    assert resolve(with_tools).plans and not resolve(TINY).plans
    level = replace(load_level("low"), max_output_tokens=96, tools=("search",))
    result = await ask(with_tools, effort=level, max_steps=1)
    assert (result.status, result.usage.tool_calls) == ("completed", 1)


async def test_the_main_job_fits_a_window_that_nobody_has_stated(url_with_tools, ask, tmp_path):
    class Searches(Middleware):
        """So small a model cannot plan, so its first reply is replaced. Every request is really sent."""

        async def call_model(self, agent, request, proceed):
            reply = await proceed(request)
            seen.append((agent.model.context_window, reply.tokens.input))
            turn = Message("assistant", calls=(ToolCall("a", "search", {"query": "harbour tides"}),))
            return replace(reply, message=turn, truncated=False) if len(seen) == 1 else reply

    seen = []
    (tmp_path / "tides.md").write_text(
        "".join(f"# Harbour {n}\n\n{f'{FACT} {n}. ' * 40}\n\n" for n in range(50))
    )
    level = replace(load_level("medium"), max_output_tokens=32)
    result = await ask(
        "chat/m", base_url=url_with_tools, effort=level, middleware=[..., Searches()], max_steps=2
    )
    assert (result.status, result.usage.tool_calls >= 1) == ("completed", True)
    assert {window for window, _ in seen} == {4096}
    assert seen[0][1] + 300 < seen[1][1] < 3072
