"""All three protocols against a real server and a real model. Shapes are checked, and never answers."""

import json
from dataclasses import replace
from pathlib import Path

import anyio
import pytest
from huggingface_hub import hf_hub_download

from ray_agents.core.errors import ModelError
from ray_agents.core.messages import Message, Request, ToolCall
from ray_agents.core.specs import ModelSpec
from ray_agents.models.client import connect, http_client
from ray_agents.models.convert import convert
from ray_agents.models.local import serve_local
from tests.models.official import read_by_sdk, read_by_us
from tests.models.wiring import SEARCH, answered, body_of, both_ways, complete, protocols
from tests.support.local_model import REPO, WINDOW, local_model  # noqa: F401

pytestmark = pytest.mark.slow

STORY = Request("Be helpful.", (Message("user", "Tell a long story about the sea."),), max_output_tokens=8)

# The model's own template drops tools, so the test of calls gives it one that shows them.
TEMPLATE = """\
{%- if tools %}<|im_start|>system
Call a tool for every question. Tools: {{ tools | map(attribute='function') | list | tojson }}<|im_end|>
{% endif %}
{%- for m in messages %}<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}
{{ m.content or '' }}
{%- for c in m.tool_calls or [] %}<tool_call>{"name": "{{ c.function.name }}", "arguments": \
{{ c.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture(scope="module")
def url(request):
    return request.getfixturevalue("local_model")


@pytest.fixture(scope="module")
def url_with_tools(tmp_path_factory, url):
    folder = tmp_path_factory.mktemp("model")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        (folder / name).symlink_to(Path(hf_hub_download(REPO, name)))
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"chat_template": TEMPLATE}))
    convert(folder, folder / "tools.gguf")
    with serve_local(f"local/{folder}/tools.gguf", WINDOW) as url:
        yield url
    (folder / "tools.gguf").unlink()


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
