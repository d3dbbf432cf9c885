import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from ray_agents.catalog.levels import load_level
from ray_agents.config.models import resolve_models
from ray_agents.config.options import check
from ray_agents.core.budget import FREE, Price, Tokens
from ray_agents.core.errors import UsageError
from ray_agents.models.providers import has_key, lookup_price, resolve


def test_a_hosted_model_is_filled_in(monkeypatch):
    assert not has_key("openai")
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    spec = resolve(" OpenAI/gpt-4o ")
    assert has_key("openai")
    assert (spec.name, spec.base_url, spec.key_name) == (
        "openai/gpt-4o",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
    )
    assert (spec.context_window, spec.max_output_tokens, spec.price) == (
        128_000,
        16_384,
        lookup_price(spec.name),
    )
    assert resolve("openai/gpt-4o", price=FREE).price == FREE
    assert resolve("openai/unheard-of").price is None


@pytest.mark.parametrize("size", [10_000, 272_000, 272_001])
@pytest.mark.parametrize(
    "name",
    [
        "openai/gpt-6-luna",
        "anthropic/claude-opus-5-5",
        "deepseek/deepseek-chat",
        "openrouter/anthropic/claude-sonnet-4.5",
    ],
)
def test_our_price_is_the_table_s_dearest_of_the_day(name, size):
    provider, _, model = name.partition("/")
    usage = Usage(input_tokens=size, output_tokens=500, cache_read_tokens=4000, cache_write_tokens=1000)
    hours = [datetime.now(UTC).replace(hour=hour) for hour in range(24)]
    costs = [
        calc_price(usage, model, provider_id=provider, genai_request_timestamp=h).total_price for h in hours
    ]
    assert lookup_price(name).of(Tokens(size, 500, 4000, 1000)) == pytest.approx(float(max(costs)))


def test_models_that_need_no_key(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    local, chat = resolve("local"), resolve("chat/gpt-4o", base_url="http://localhost:1/v1")
    assert (local.price, local.plans, local.base_url) == (FREE, False, "")
    assert (chat.price, chat.key_name) == (None, "CHAT_API_KEY")
    assert resolve("local", price=Price(1, 2)).price == Price(1, 2)
    assert resolve("local/my.gguf").name == f"local/{tmp_path}/my.gguf"
    assert resolve("ollama/qwen3:8b").price == FREE


@pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/ ", "/v1/chat/completions"])
def test_a_base_url_as_people_type_it(tail):
    assert resolve("chat/m", base_url=f"http://localhost:1{tail}").base_url == "http://localhost:1/v1"


@pytest.mark.parametrize(
    ("name", "base_url", "remedy"),
    [
        ("gpt-6-luna", None, "PROVIDER/NAME"),
        ("openai/", None, "PROVIDER/NAME"),
        ("anthropic/claude-opus-5-5", None, "set ANTHROPIC_API_KEY"),
        ("chat/m", None, "--base-url"),
        ("chat/m", "localhost:8080", "http://"),
        ("chat/m", "http://me:secret/v1", "http://"),
        ("chat/m", "http://me:secret@localhost/v1", "no credentials"),
        ("chat/m", "http://localhost/v1?key=secret", "no credentials"),
    ],
)
def test_bad_settings_get_one_line(name, base_url, remedy):
    with pytest.raises(UsageError, match=remedy) as caught:
        resolve(name, base_url=base_url)
    assert "secret" not in str(caught.value)


def test_the_variables_that_the_sdks_read_are_honoured(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, "k")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.test/openai/")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://gateway.test/anthropic")
    assert resolve("openai/m").base_url == "https://gateway.test/openai"
    assert resolve("anthropic/m").base_url == "https://gateway.test/anthropic/v1"
    assert resolve("openai/m", base_url="http://localhost:1").base_url == "http://localhost:1/v1"
    assert resolve("google/m").key_name == "GEMINI_API_KEY"
    monkeypatch.setenv("GOOGLE_API_KEY", "k")
    assert resolve("google/m").key_name == "GOOGLE_API_KEY"


@pytest.mark.parametrize("name", ["fast", "low", "medium", "high", "xhigh", "ultra"])
def test_every_row_of_a_level_has_priced_models_and_a_fallback(name):
    for choice in load_level(name).models.values():
        assert choice.fallback not in (None, choice.main)
        assert all(map(lookup_price, vars(choice).values()))
        assert not {"google/gemini-4-argon", "deepseek/deepseek-v4-flash"} & {*vars(choice).values()}


def test_the_small_model_is_asked_to_think_least(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "k")
    specs = resolve_models(check({}), load_level("high"), ()).specs
    assert (specs["main"].reasoning, specs["small"].reasoning) == ("medium", "none")


def test_nothing_heavy_is_imported_until_it_is_needed():
    script = """
import sys
from ray_agents.models import client, local, providers
providers.resolve("local"), providers.resolve("chat/m", base_url="http://localhost:1")
print(*{"genai_prices", "aiohttp", "numpy", "huggingface_hub", "xllamacpp"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
