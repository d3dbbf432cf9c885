import socket
import ssl
import time
from email.utils import formatdate

import pytest
import trustme

from ray_agents.core.errors import ModelError
from ray_agents.models import client, network
from tests.models.wiring import KEY, both_ways, complete, delta, error_from, events, protocols
from tests.support.clouds import tls_for
from tests.support.model_server import Cut, Fail, ModelServer, Raw, Silence


def body(message="No.", **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "content", "kind", "remedy"),
    [
        (400, body(code="context_length_exceeded"), "overflow", "--context-window"),
        (400, body("prompt is too long: 9 tokens > 8 maximum"), "overflow", ""),
        (400, body(type="exceed_context_size_error", code=400), "overflow", ""),
        (400, {"object": "error", "message": "This model's maximum context length is 8"}, "overflow", ""),
        (400, [body("The input token count (9) exceeds the maximum")], "overflow", ""),
        (400, {"message": "Input is too long for requested model."}, "overflow", ""),
        (404, body("models/gemini-4-argon is not found"), "denied", "--model"),
        (400, body("The model `m` has been deprecated."), "denied", "--model"),
        (400, {"message": "Retry with the ID of an inference profile."}, "denied", "global."),
        (400, body(code="content_filter"), "refused", "Reword"),
        (424, {"message": "Model error."}, "unavailable", "later"),
        (413, b"", "overflow", ""),
        (429, body("Request too large for gpt-6", code="rate_limit_exceeded"), "overflow", ""),
        (429, body(type="insufficient_quota"), "denied", "Add credit"),
        (429, body(code="project_spend_limit_exceeded"), "denied", "Add credit"),
        (429, body(details={"error_code": "enforced_spend_limit_reached"}), "denied", "Add credit"),
        (429, [body(details=[{"quotaId": "GenerateRequestsPerDayPerProject"}])], "denied", "Add credit"),
        (400, body("Your credit balance is too low"), "denied", "Add credit"),
        (402, body(), "denied", "Add credit"),
        (401, body(), "denied", "THE_API_KEY"),
        (400, [body("API key not valid.")], "denied", "THE_API_KEY"),
        (404, {"detail": "Not Found"}, "denied", "base URL"),
        (308, b"", "denied", "base URL"),
        (429, body(code="rate_limit_exceeded"), "throttled", "later"),
        (529, body(type="overloaded_error"), "unavailable", "fallback"),
        (502, b"<html>\n<title>Bad gateway</title>" + b"<p>" * 9000, "unavailable", ": Bad gateway)"),
        (500, {"error": "just\ntext \x1b[31m"}, "unavailable", "just text"),
        (400, body("Unknown parameter.", code=None), "invalid", "Unknown parameter"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_an_error_is_classified_by_its_body(status, content, kind, remedy):
    error = await error_from(Fail(status, content))
    assert (error.kind, error.status, error.billed) == (kind, status, False)
    assert str(error).startswith("chat/m ")
    assert remedy in str(error)
    assert str(error).isprintable()


@protocols
async def test_each_protocol_s_overflow_is_known(name):
    with ModelServer(["Never."], window=5) as server, pytest.raises(ModelError) as caught:
        await complete(name, server.url)
    assert caught.value.kind == "overflow"


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Retry-After": "1.5"}, 1.5),
        ({"retry-after-ms": "250", "Retry-After": "1"}, 0.25),
        ({"Retry-After": formatdate(0, usegmt=True)}, 0),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "nan"}, None),
        ({}, None),
    ],
)
async def test_retry_after(headers, wait):
    assert (await error_from(Fail(429, "Slow down.", headers))).retry_after == wait


@pytest.mark.parametrize(
    ("status", "said", "kind"), [(500, "false", "invalid"), (400, "true", "unavailable")]
)
async def test_the_server_may_say_whether_to_retry(status, said, kind):
    assert (await error_from(Fail(status, "No.", {"x-should-retry": said}))).kind == kind


@pytest.mark.parametrize(("headers", "wait"), [({}, 34.07), ({"Retry-After": "2"}, 2)])
async def test_gemini_gives_its_wait_in_the_body(headers, wait):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34.07s"}]
    error = await error_from(Fail(429, [body(status="RESOURCE_EXHAUSTED", details=details)], headers))
    assert (error.kind, error.retry_after) == ("throttled", wait)


async def test_a_company_s_certificate_is_trusted_from_the_system_s_store_or_a_file(monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(file := tmp_path / "ca.pem")
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(variable, raising=False)
    with ModelServer(["Trusted."], tls=tls_for(authority)) as server:
        with pytest.raises(ModelError, match="SSL_CERT_FILE") as caught:
            await complete("chat/m", server.url)
        assert (caught.value.kind, caught.value.billed) == ("denied", False)

        network._context.cache_clear()
        with monkeypatch.context() as system:
            system.setattr(
                ssl.SSLContext, "set_default_verify_paths", lambda c: c.load_verify_locations(file)
            )
            assert (await complete("chat/m", server.url)).message.text == "Trusted."

        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        assert (await complete("chat/m", server.url)).message.text == "Trusted."


async def test_retry_after_as_a_date():
    error = await error_from(Fail(402, "Wait.", {"Retry-After": formatdate(time.time() + 100, usegmt=True)}))
    assert error.kind == "throttled"
    assert 50 < error.retry_after <= 100


@pytest.mark.parametrize(
    ("name", "entry", "kind"),
    [
        ("chat/m", events(delta(content="Half"), body(code=502)), "unavailable"),
        ("chat/m", events(delta("error")), "unavailable"),
        ("deepseek/m", events(delta("insufficient_system_resource", content="Half")), "unavailable"),
        ("openai/m", events({"type": "response.failed", "response": body(code="bio_policy")}), "invalid"),
        ("chat/m", Fail(200, body(code=429)), "throttled"),
        ("openai/m", events({"type": "error", "code": "insufficient_quota", "message": "No."}), "denied"),
        (
            "openai/m",
            events({"type": "response.failed", "response": body(code="context_length_exceeded")}),
            "overflow",
        ),
        ("anthropic/m", events({"type": "error", **body(type="overloaded_error")}), "unavailable"),
    ],
)
async def test_an_error_inside_a_200_may_have_been_billed(name, entry, kind):
    error = await error_from(entry, name)
    assert (error.kind, error.billed) == (kind, True)


@protocols
@both_ways
@pytest.mark.parametrize(
    "entry",
    [
        Cut(),
        Silence(0),
        Raw([]),
        Raw([b"data: {nope\n\n"]),
        Raw([b"<html>"], "text/html"),
        Fail(200, {}),
        Fail(200, [1]),
    ],
    ids=["cut", "hung up", "empty stream", "not JSON", "HTML", "empty object", "list"],
)
async def test_a_lost_reply_may_have_been_billed(name, stream, entry):
    error = await error_from(entry, name, stream=stream)
    assert (error.kind, error.billed) == ("unavailable", True)


async def test_a_stream_that_stops_politely_is_still_cut():
    assert "broke off" in str(await error_from(events(delta(content="Half"))))


async def test_silence_ends():
    error = await error_from(Silence(), silence=0.1)
    assert "went silent" in str(error)
    assert error.billed


async def test_a_reply_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(client, "LARGEST_REPLY", 2**20)
    assert "more than 1 MiB" in str(await error_from(Raw([b"x" * 2**19] * 3)))


async def test_a_dead_endpoint_is_named_and_costs_nothing():
    with socket.socket() as unused, pytest.raises(ModelError) as caught:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        await complete("chat/m", url)
    assert (caught.value.kind, caught.value.billed) == ("unavailable", False)
    assert f"chat/m cannot be reached at {url}" in str(caught.value)


@pytest.mark.parametrize("echo", [KEY, "x" * 275 + KEY, "sk-test-********cdef"])
async def test_an_echoed_key_is_removed(echo):
    error = await error_from(Fail(401, f"Bad key: {echo}."))
    assert "sk-test" not in str(error)
    assert "cdef" not in str(error)


async def test_a_key_with_a_line_break_is_not_sent():
    error = await error_from("Never.", key="abc\r\nx-evil: 1")
    assert error.kind == "denied"
    assert "abc" not in str(error)
