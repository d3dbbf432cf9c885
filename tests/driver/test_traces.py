"""Traces, as a collector on loopback receives them over OTLP."""

import os
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import anyio
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from ray_agents import ModelError, Price, Researcher, ask
from ray_agents.testing import ScriptedModel, call
from tests.support.site import Reply, Site

pytestmark = pytest.mark.slow

SCRIPT = [call("search", query="Ness Bridge"), "It opened in 1932 [1]."]
PRELUDE = """
import sys
from ray_agents import ask
from ray_agents.testing import ScriptedModel
def research(): return ask("?", model=ScriptedModel(["Yes."]), search=[], inline=True)
"""


def plain(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


@pytest.fixture
def spans(monkeypatch):
    received = []

    def collect(request):
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans:
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                about = plain(resource.resource.attributes) | plain(span.attributes)
                received.append(SimpleNamespace(raw=span, name=span.name, id=span.span_id, about=about))
        return Reply(b"", "application/x-protobuf")

    with Site({"/v1/traces": collect}) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url())
        yield received


def python(code):
    return subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, check=True)


async def test_an_ultra_run_on_ray_is_one_trace_across_its_actors(spans, docs):
    def script(request):
        return SCRIPT[len(request.messages) > 1 or "Your id is merger" in request.system]

    async with Researcher(model=ScriptedModel(script, price=Price(1, 2)), docs=docs) as researcher:
        result = await researcher.ask("When did it open?", effort="ultra")
    assert len({span.raw.trace_id for span in spans}) == 1
    by_id = {span.id: span for span in spans}
    edges = Counter((by_id[s.raw.parent_span_id].name, s.name) for s in spans if s.raw.parent_span_id)
    assert edges == {
        ("invoke_workflow research", "invoke_agent researcher"): 3,
        ("invoke_workflow research", "invoke_agent merger"): 1,
        ("invoke_agent researcher", "chat scripted"): 6,
        ("invoke_agent researcher", "execute_tool search"): 3,
        ("invoke_agent merger", "chat scripted"): 1,
    }
    pids = {span.about["process.pid"] for span in spans if span.name.startswith("invoke_agent")}
    assert pids == {agent.pid for agent in result.agents} and len(pids) > 1 and os.getpid() not in pids
    chats = [span.about for span in spans if span.name.startswith("chat")]
    assert sum(chat["gen_ai.usage.input_tokens"] for chat in chats) == result.usage.input_tokens > 0
    assert sum(chat["ray_agents.cost_usd"] for chat in chats) == pytest.approx(result.usage.cost_usd)
    for span in spans:
        parent = by_id.get(span.raw.parent_span_id, span).raw
        assert parent.start_time_unix_nano <= span.raw.start_time_unix_nano <= span.raw.end_time_unix_nano
        assert span.raw.end_time_unix_nano <= parent.end_time_unix_nano
        assert (span.about["service.name"], span.about["gen_ai.conversation.id"]) == (
            "ray-agents",
            result.run_id,
        )
        assert "error.type" not in span.about


@pytest.mark.parametrize("capture", [False, True])
def test_text_is_sent_only_when_asked_and_names_follow_the_conventions(spans, docs, monkeypatch, capture):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", str(capture))
    ask("When did it open?", model=ScriptedModel(SCRIPT), docs=docs, inline=True)
    sent = str([span.raw for span in spans])
    assert [text in sent for text in ("When did it", "Ness Bridge", "Ada Holm", "It opened")] == [capture] * 4
    used = {name for span in spans for name in span.about if name.startswith("gen_ai.")}
    assert len(used) > 10 and used <= {v for v in vars(gen_ai_attributes).values() if isinstance(v, str)}


def test_failures_and_retries_are_marked(spans, docs):
    turns = iter(
        [ModelError("Slow", "throttled", retry_after=0), call("fetch_url", url="x"), ModelError("No")]
    )
    ask("?", model=ScriptedModel(lambda _: next(turns)), docs=docs, inline=True)
    assert [(span.name.split()[0], span.about.get("error.type")) for span in spans] == [
        ("chat", "rate_limited"),
        ("chat", None),
        ("execute_tool", "tool_error"),
        ("chat", "refused"),
        ("invoke_agent", "error"),
        ("invoke_workflow", "error"),
    ]


async def test_a_resume_traces_only_what_is_new(spans, docs):
    stuck = anyio.Event()

    async def script(request):
        if len(request.messages) > 1:
            stuck.set()
            await anyio.sleep_forever()
        return SCRIPT[0]

    async with Researcher(model=ScriptedModel(script), docs=docs, inline=True) as researcher:
        run = await researcher.start("When?")
        await stuck.wait()
    assert spans[-1].name == "invoke_workflow research" and spans[-1].about["error.type"] == "interrupted"
    spans.clear()
    async with Researcher(model=ScriptedModel(SCRIPT), inline=True) as researcher:
        await (await researcher.resume(run.id)).result()
    assert [span.name for span in spans] == ["chat scripted", "invoke_agent lead", "invoke_workflow research"]


def test_the_applications_provider_is_used_and_its_span_is_the_parent():
    python("""
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(memory := InMemorySpanExporter()))
with trace.get_tracer("app").start_as_current_span("request"):
    research()
*_, workflow, request = memory.get_finished_spans()
assert workflow.name == "invoke_workflow research" and workflow.parent.span_id == request.context.span_id
""")


def test_without_settings_the_sdk_is_not_even_imported():
    python(
        "research()\nassert not {'opentelemetry.sdk.trace', 'ray_agents.driver.spans'} & sys.modules.keys()"
    )


@pytest.mark.parametrize("switch", [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_EXPORTER", "none")])
def test_the_standard_switches_turn_it_off(spans, docs, monkeypatch, switch):
    monkeypatch.setenv(*switch)
    ask("?", model=ScriptedModel(SCRIPT), docs=docs, inline=True)
    assert spans == []


def test_a_missing_extra_is_a_warning_that_names_the_install_command(spans, docs, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.resources", None)
    assert ask("?", model=ScriptedModel(SCRIPT), docs=docs, inline=True).status == "completed"
    assert "pip install 'ray-agents[otel]'" in capsys.readouterr().err


def test_the_console_exporter_leaves_stdout_alone(docs, monkeypatch, capsys):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "console")
    ask("?", model=ScriptedModel(SCRIPT), docs=docs, inline=True)
    printed = capsys.readouterr()
    assert printed.out == "" and "invoke_workflow research" in printed.err
