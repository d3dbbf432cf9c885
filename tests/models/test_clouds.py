"""Azure, Bedrock, Vertex and gateways: whole runs against loopback servers that check each request."""

import hashlib
from dataclasses import replace

import pytest
import trustme

from ray_agents import Researcher, UsageError
from ray_agents.core.host import Sign
from ray_agents.models import credentials
from ray_agents.models.providers import resolve
from tests.models.wiring import FACT, KEY, LOOK, body_of
from tests.support.clouds import AWS_SECRET, TokenServer, signed_for, tls_for
from tests.support.model_server import Answer, Call, Fail, ModelServer

pytestmark = pytest.mark.usefixtures("loopback_alone")

VERTEX = "/v1/projects/acme/locations/global"
VERTEX_CLAUDE = f"{VERTEX}/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict"
VERTEX_CHAT = f"{VERTEX}/endpoints/openapi/chat/completions"
CLAUDE = "bedrock/global.anthropic.claude-sonnet-5-5"
BEARER = {"authorization": f"Bearer {KEY}"}
HELLO = [{"role": "user", "content": "Hello."}]


@pytest.fixture(autouse=True)
def region_and_project(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme")


def guarded(allows):
    """A server for the main job, which answers only the requests that `allows` passes."""

    def script(turn):
        if not allows(turn):
            return Fail(401, f"Not allowed: {turn.headers.get('authorization')}")
        return "The moon [1]." if turn.n else Answer(calls=[LOOK], reasoning="Look it up.")

    return ModelServer(script, signed_thinking=True)


def stored(home):
    return b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file()).decode(errors="replace")


def azure_sdk(root):
    import openai

    client = openai.AzureOpenAI(base_url=f"{root}/openai/v1", api_key=KEY, api_version="v1")
    client.responses.create(model="gpt-6-luna", input=HELLO, stream=True).close()


def azure_token_sdk(root):
    import openai

    client = openai.AzureOpenAI(base_url=f"{root}/openai/v1", azure_ad_token=KEY, api_version="v1")
    client.responses.create(model="gpt-6-luna", input=HELLO, stream=True).close()


def bedrock_openai_sdk(root, **settings):
    import openai
    from openai.providers import bedrock

    client = openai.OpenAI(provider=bedrock(base_url=f"{root}/openai/v1", **settings))
    client.responses.create(model="global.openai.gpt-6-luna", input=HELLO, stream=True).close()


def claude_sdk(kind, path, **settings):
    def send(root):
        import anthropic

        client = getattr(anthropic, kind)(base_url=root + path, **settings)
        client.messages.create(model="claude-sonnet-5-5", messages=HELLO, max_tokens=99, stream=True).close()

    return send


def chat_sdk(path):
    def send(root):
        import openai

        client = openai.OpenAI(base_url=root + path, api_key=KEY)
        client.chat.completions.create(model="m", messages=HELLO, stream=True).close()

    return send


@pytest.mark.parametrize(
    ("name", "variable", "path", "headers", "sdk"),
    [
        ("azure/gpt-6-luna", "AZURE_OPENAI_API_KEY", "/openai/v1/responses", {"api-key": KEY}, azure_sdk),
        ("azure/gpt-6-luna", "AZURE_OPENAI_AD_TOKEN", "/openai/v1/responses", BEARER, azure_token_sdk),
        (
            "azure/claude-sonnet-5-5",
            "AZURE_OPENAI_API_KEY",
            "/anthropic/v1/messages",
            {"x-api-key": KEY},
            claude_sdk("AnthropicFoundry", "/anthropic", api_key=KEY),
        ),
        (
            CLAUDE,
            "AWS_BEARER_TOKEN_BEDROCK",
            "/anthropic/v1/messages",
            BEARER,
            claude_sdk("AnthropicBedrockMantle", "/anthropic"),
        ),
        (
            "bedrock/global.openai.gpt-6-luna",
            "AWS_BEARER_TOKEN_BEDROCK",
            "/openai/v1/responses",
            BEARER,
            bedrock_openai_sdk,
        ),
        (
            "bedrock/openai.gpt-oss-120b-1:0",
            "AWS_BEARER_TOKEN_BEDROCK",
            "/openai/v1/chat/completions",
            BEARER,
            chat_sdk("/openai/v1"),
        ),
        (
            "vertex/claude-sonnet-5-5",
            "GOOGLE_OAUTH_ACCESS_TOKEN",
            VERTEX_CLAUDE,
            BEARER,
            claude_sdk("AnthropicVertex", "/v1", region="global", project_id="acme", access_token=KEY),
        ),
        (
            "vertex/gemini-3.8-flash",
            "GOOGLE_OAUTH_ACCESS_TOKEN",
            VERTEX_CHAT,
            BEARER,
            chat_sdk(f"{VERTEX}/endpoints/openapi"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0] != "/" else "",
)
async def test_the_main_job_through_a_server_that_takes_what_the_vendor_s_sdk_sends(
    ask, monkeypatch, home, name, variable, path, headers, sdk
):
    monkeypatch.setenv(variable, KEY)
    with guarded(lambda turn: turn.path == path and headers.items() <= turn.headers.items()) as server:
        sdk(server.root)
        result = await ask(name, base_url=server.root, max_cost=1)
    assert (result.stop_reason, result.citations[0].quote, server.rejected) == ("answered", FACT, [])
    assert result.usage.cost_usd > 0
    theirs, ours = server.requests[:2]
    assert [key in ours for key in ("model", "anthropic_version")] == [
        key in theirs for key in ("model", "anthropic_version")
    ]
    assert server.turns[-1].messages[1].reasoning == "Look it up."
    assert KEY not in stored(home)


@pytest.fixture(params=["azure/gpt-6-luna", CLAUDE, "vertex/claude-sonnet-5-5"])
def cloud(request, monkeypatch, tmp_path):
    """A model's name, the server that its cloud's library gets tokens from, and a check on a request."""
    name, authority = request.param, trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with TokenServer(tls=tls_for(authority) if name.startswith("azure") else None) as tokens:
        tokens.service_account(tmp_path / "account.json")
        variables = {
            "REQUESTS_CA_BUNDLE": str(tmp_path / "ca.pem"),
            "AZURE_AUTHORITY_HOST": tokens.url,
            "AZURE_TENANT_ID": "tenant",
            "AZURE_CLIENT_ID": "client",
            "AZURE_CLIENT_SECRET": "azure-secret-0123456789",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": tokens.url,
            "GOOGLE_APPLICATION_CREDENTIALS": "account.json",
        }
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)

        def allows(turn):
            if name == CLAUDE:
                signed = signed_for(turn) == ("eu-west-1", "bedrock")
                return signed and turn.headers["x-amz-security-token"] == tokens.issued[-1]
            return turn.headers["authorization"] == f"Bearer {tokens.issued[-1]}"

        yield name, tokens, allows


async def test_the_cloud_s_own_credentials_are_got_once_and_never_stored(ask, cloud, home):
    name, tokens, allows = cloud
    with guarded(allows) as server:
        result = await ask(name, base_url=server.root)
    assert (result.answer, len(server.requests), len(tokens.issued)) == ("The moon [1].", 2, 1)
    assert "minted-token" not in stored(home) and "secret-0123" not in stored(home)
    assert not name.startswith("azure") or "ai.azure.com" in tokens.asked[-1]


async def test_a_token_near_its_end_is_refreshed(ask, cloud):
    name, tokens, allows = cloud
    tokens.lifetime = 100
    with guarded(allows) as server:
        result = await ask(name, base_url=server.root)
    sent = {(t.headers.get("x-amz-security-token") or t.headers["authorization"]) for t in server.turns}
    assert (result.answer, len(server.requests), len(sent)) == ("The moon [1].", 2, 2)


async def test_a_revoked_token_is_replaced_once_and_not_shown(ask, cloud):
    name, tokens, allows = cloud
    with guarded(lambda turn: allows(turn) and len(tokens.issued) > 1) as server:
        assert (await ask(name, base_url=server.root)).answer == "The moon [1]."
    with guarded(lambda turn: False) as server:
        result = await ask(name, base_url=server.root)
    assert (result.status, len(server.requests)) == ("failed", 2)
    assert "your identity" in result.error and "minted-token" not in result.error


async def test_a_profile_gives_the_region_and_keys_and_we_sign_as_the_sdk_does(ask, monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.setenv("AWS_PROFILE", "work")
    profile = f"[profile work]\nregion=us-east-2\naws_access_key_id=AKID\naws_secret_access_key={AWS_SECRET}"
    (tmp_path / "aws_config_file").write_text(profile)
    assert resolve(CLAUDE).base_url == "https://bedrock-runtime.us-east-2.amazonaws.com/anthropic/v1"
    with guarded(lambda turn: signed_for(turn) == ("us-east-2", "bedrock")) as server:
        bedrock_openai_sdk(server.root, endpoint="runtime")
        assert (await ask(CLAUDE, base_url=server.root)).answer == "The moon [1]."
    assert signed_for(replace(server.turns[-1], raw=b"{}")) is None

    url = "https://bedrock-mantle.ap-south-1.api.aws/anthropic/v1/messages"  # only signed, and not sent
    call = Sign(resolve(CLAUDE), url, hashlib.sha256().hexdigest(), credentials.variables_for("bedrock"))
    assert "/ap-south-1/bedrock-mantle/" in (await credentials.sign(call))["authorization"]


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("azure/m", "az login"), (CLAUDE, "AWS_PROFILE"), ("vertex/m", "gcloud auth application-default login")],
)
async def test_without_credentials_nothing_is_sent_and_the_remedy_is_named(ask, capfd, name, remedy):
    with guarded(lambda turn: True) as server:
        result = await ask(name, base_url=server.root)
    assert (result.status, server.requests, capfd.readouterr().err) == ("failed", [], "")
    assert remedy in result.error


async def test_the_machine_s_identity_is_left_out_of_each_chain_unless_asked_for(ask, monkeypatch):
    """The chains are built, and stopped before they look for anything."""
    import azure.identity
    import botocore.credentials

    chains = []

    def stop(resolver=None, **settings):
        chains.append(settings or [provider.METHOD for provider in resolver.providers])
        raise LookupError

    monkeypatch.setattr(botocore.credentials.CredentialResolver, "load_credentials", stop)
    monkeypatch.setattr(azure.identity, "DefaultAzureCredential", stop)
    for name in (CLAUDE, "azure/m"):
        await ask(name, base_url="http://127.0.0.1:1")
    assert "env" in chains[0] and "iam-role" not in chains[0]
    assert chains[1]["exclude_managed_identity_credential"]


@pytest.mark.parametrize(
    ("name", "variables", "url"),
    [
        (
            "azure/d",
            {"AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/"},
            "https://r.openai.azure.com/openai/v1",
        ),
        (
            "azure/d",
            {
                "AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=2025-01-01-preview"
            },
            "https://r.openai.azure.com/openai/v1",
        ),
        (
            "azure/claude-opus-5-5",
            {"AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/openai/v1/"},
            "https://r.services.ai.azure.com/anthropic/v1",
        ),
        ("bedrock/us.openai.gpt-6-luna", {}, "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1"),
        (CLAUDE, {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "https://vpce.test"}, "https://vpce.test/anthropic/v1"),
        ("vertex/m", {}, f"https://aiplatform.googleapis.com{VERTEX}"),
        (
            "vertex/m",
            {"GOOGLE_CLOUD_LOCATION": "EU"},
            "https://aiplatform.eu.rep.googleapis.com/v1/projects/acme/locations/eu",
        ),
        (
            "vertex/claude-opus-5-5",
            {"CLOUD_ML_REGION": "us-east5", "ANTHROPIC_VERTEX_PROJECT_ID": "p"},
            "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5",
        ),
    ],
)
def test_addresses(monkeypatch, name, variables, url):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    assert resolve(name).base_url == url


@pytest.mark.parametrize(
    ("name", "variable", "value"),
    [
        ("azure/d", "AZURE_OPENAI_ENDPOINT", ""),
        ("azure/d", "AZURE_OPENAI_ENDPOINT", "r.openai.azure.com"),
        (CLAUDE, "AWS_REGION", ""),
        (CLAUDE, "AWS_REGION", "US East (Ohio)"),
        ("vertex/m", "GOOGLE_CLOUD_PROJECT", ""),
        ("vertex/m", "GOOGLE_CLOUD_LOCATION", "other.test/"),
    ],
)
def test_a_missing_or_wrong_variable_is_named(monkeypatch, name, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=variable):
        resolve(name)


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setattr(credentials, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"AWS_BEARER_TOKEN_BEDROCK.*ray-agents\[aws\]"):
        resolve(CLAUDE)


async def test_a_model_is_known_under_its_cloud_s_name():
    for name in (
        "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0",
        "anthropic/claude-haiku-4-5@20251001",
    ):
        assert (await body_of(name, reasoning="high"))["thinking"]["type"] == "enabled"
    assert resolve("vertex/google/gemini-3.8-flash").price == resolve("vertex/gemini-3.8-flash").price
    assert resolve(CLAUDE.replace("global", "us")).price.input > resolve(CLAUDE).price.input


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Team": "research", "X-Gateway-Key": "gateway-secret"},
        ["X-Team: research", "x-gateway-key=gateway-secret"],
        '{"X-Team": "research", "X-Gateway-Key": "gateway-secret"}',
        "X-Team: research\r\nX-Gateway-Key: gateway-secret\r\n",
    ],
)
async def test_a_gateway_gets_its_headers_and_fields_and_another_provider_does_not(ask, home, headers):
    def script(turn):
        return Fail(400, f"No: {turn.headers['x-gateway-key']}") if turn.model == "m" else "The moon."

    body = {"reasoning": {"summary": "auto"}, "metadata": {"team": "a"}}
    with ModelServer(script) as server:
        result = await ask(
            "openai/m", server, fallback_model="chat/b", extra_headers=headers, extra_body=body
        )
    ours, other = server.turns
    assert (ours.headers["x-team"], ours.headers["x-gateway-key"]) == ("research", "gateway-secret")
    assert (ours.body["reasoning"], ours.body["metadata"]) == (
        {"effort": "low", "summary": "auto"},
        {"team": "a"},
    )
    assert "x-gateway-key" not in other.headers and "metadata" not in other.body
    assert result.answer == "The moon." and "gateway-secret" not in stored(home)


async def test_a_resumed_run_needs_its_headers_again(ask):
    replies = iter([Fail(400, "No."), Call("search", query="tides"), "The moon [1]."])
    with ModelServer(lambda turn: next(replies)) as server:
        failed = await ask("chat/m", server, extra_headers={"X-Key": "first"})
        async with Researcher(inline=True) as researcher:
            with pytest.raises(UsageError, match=r"x-key.*--header"):
                await researcher.resume(failed.run_id)
            result = await (
                await researcher.resume(failed.run_id, extra_headers={"X-Key": "second"})
            ).result()
    assert (result.answer, server.turns[-1].headers["x-key"]) == ("The moon [1].", "second")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"extra_headers": {"X-Key": "secret\r\nHost: other"}}, "Name: value"),
        ({"extra_headers": ["secret"]}, "Name: value"),
        ({"extra_headers": {"Content-Length": "1"}}, "Remove it"),
        ({"extra_body": "[1]"}, "JSON object"),
        ({"extra_body": {"n": 8}}, "cap"),
        ({"extra_body": '{"max_tokens": 100000}'}, "cap"),
    ],
)
async def test_bad_extras_are_refused(ask, options, said):
    with pytest.raises(UsageError, match=said) as caught:
        await ask("chat/m", base_url="http://127.0.0.1:1", **options)
    assert "secret" not in str(caught.value)
