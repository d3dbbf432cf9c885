"""Models that embed text or rerank passages, on this machine or behind an HTTP endpoint."""

import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from pydantic_core import from_json

from ray_agents.core.budget import FREE, Price
from ray_agents.core.errors import ModelError, UsageError, describe
from ray_agents.core.specs import ModelSpec
from ray_agents.core.text import json_bytes
from ray_agents.models.failures import classify, error_in, one_line
from ray_agents.models.http import HttpClient, NoReply
from ray_agents.models.pretrained import Kind, load_pretrained, require_semantic
from ray_agents.models.providers import PROVIDERS, resolve

Job = Literal["embed", "rerank"]

DEFAULTS = {"embed": "Xenova/all-MiniLM-L6-v2", "rerank": "cross-encoder/ms-marco-MiniLM-L6-v2"}
# Hosted services that have no language model of ours.
SERVICES = {
    "cohere": ("https://api.cohere.com/v2", "COHERE_API_KEY"),
    "jina": ("https://api.jina.ai/v1", "JINA_API_KEY"),
}
_ENDPOINTS = {
    "embed": ("openai", "google", "openrouter", "ollama", "chat", "jina"),
    "rerank": ("openrouter", "chat", *SERVICES),
}
_ONNX_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_EMBEDDED_TOKENS = 128  # what the default model was trained on
_RERANKED_TOKENS = 256
_LARGEST_REPLY = 64 * 2**20


def resolve_encoder(job: Job, name: str, base_url: str | None, price: float | None) -> ModelSpec:
    """`price` is in dollars per million tokens to embed, and per search to rerank."""
    name = name.strip()
    prefix, _, model = name.partition("/")
    prefix = prefix.lower()
    if Path(name).expanduser().is_dir() and name.lower() != "local":
        prefix, model = "local", name
    if prefix in ("http:", "https:"):
        raise UsageError(f"For a server, write --{job}-model chat/NAME --{job}-base-url URL.")
    if prefix == "local" or prefix not in (*PROVIDERS, *SERVICES):
        require_semantic()
        model = (model if prefix == "local" else name) or DEFAULTS[job]
        folder = Path(model).expanduser()
        return ModelSpec(f"local/{folder.resolve() if folder.is_dir() else model}", price=FREE)
    if prefix not in _ENDPOINTS[job]:
        raise UsageError(
            f"{prefix} has no model to {job} with. Use local, or one of {', '.join(_ENDPOINTS[job])}. "
            f"For Hugging Face's {name}, write local/{name}."
        )
    if prefix == "chat" and not base_url:
        raise UsageError(f"{name} needs its server's address: add --{job}-base-url http://HOST:PORT/v1.")
    if prefix in SERVICES:
        address, key_name = SERVICES[prefix]
        spec = resolve(f"chat/{model}", base_url=base_url or address)
        spec = replace(spec, name=f"{prefix}/{model}", key_name=key_name)
    else:
        spec = resolve(name, base_url=base_url)
    if price is None and spec.price != FREE:
        price = _listed_price(prefix, model) if job == "embed" else None
        return replace(spec, price=None if price is None else Price(price, 0))
    return replace(spec, price=Price(price or 0, 0))


def _listed_price(provider: str, model: str) -> float | None:
    from genai_prices import Usage, calc_price

    try:
        return float(calc_price(Usage(input_tokens=1000), model, provider_id=provider).total_price) * 1000
    except LookupError:
        return None


def identity(model: ModelSpec) -> str:
    """Two servers may give one name to different models, whose vectors must not be mixed."""
    return f"{model.name} {model.base_url}".strip()


# On this machine. These block.

_cores = os.cpu_count() or 1
_one_at_a_time = threading.Lock()  # a call uses all the cores, and its tokenizer cannot be shared


def use_cores(count: int) -> None:
    """For a process that shares its node."""
    global _cores
    _cores = count


def download(job: Job, model: str) -> None:
    """Fetch a local model now, where the user sees the notice, and not later inside an actor."""
    from huggingface_hub import try_to_load_from_cache

    name = model.removeprefix("local/")
    if name == DEFAULTS["embed"]:
        for file in _ONNX_FILES:
            _download(file)
        return
    with suppress(ValueError):  # not a name that Hugging Face could have
        if Path(name).is_dir() or isinstance(try_to_load_from_cache(name, "config.json"), str):
            return
    load_pretrained("SentenceTransformer" if job == "embed" else "CrossEncoder", name)


def embed_locally(model: str, texts: Sequence[str], queries: bool) -> Any:
    """A matrix with a row for each text."""
    name = model.removeprefix("local/")
    if name == DEFAULTS["embed"]:
        with ThreadPoolExecutor(_cores) as pool:
            return list(pool.map(_default_embedder().embed, texts))
    encoder = load_encoder("SentenceTransformer", name)
    encode = encoder.encode_query if queries else encoder.encode_document
    with _one_at_a_time:
        return encode(list(texts), batch_size=8, show_progress_bar=False)


def rerank_locally(model: str, query: str, texts: Sequence[str]) -> list[float]:
    encoder = load_encoder("CrossEncoder", model.removeprefix("local/"))
    cut = {"processing_kwargs": {"text": {"max_length": _RERANKED_TOKENS, "truncation": True}}}
    # Small batches waste less on padding, which on a CPU costs as much as text.
    with _one_at_a_time:
        pairs = [(query, text) for text in texts]
        scores: list[float] = encoder.predict(pairs, batch_size=2, show_progress_bar=False, **cut).tolist()
    return scores


def load_encoder(kind: Kind, name: str) -> Any:
    model = load_pretrained(kind, name)
    import torch

    if torch.get_num_threads() == 1:  # as Ray sets it in every actor
        torch.set_num_threads(_cores)
    return model


class _Quantized:
    """The default embedding model, as 8-bit ONNX. It loads in a moment, and needs no PyTorch."""

    def __init__(self) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        vocabulary, weights = map(_download, _ONNX_FILES)
        self._tokenizer = Tokenizer.from_file(vocabulary)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_EMBEDDED_TOKENS)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a text to each core is faster than all cores on one text
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(self, text: str) -> Any:
        """One at a time: quantization scales by the batch, so a vector would depend on its neighbours."""
        import numpy

        ids = numpy.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": ids * 0}
        return self._session.run(None, inputs)[0][0].mean(axis=0)


@cache
def _default_embedder() -> _Quantized:
    if not find_spec("onnxruntime"):
        raise UsageError("The small local models are not installed: run pip install 'ray-agents[semantic]'.")
    return _Quantized()


def _download(file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    name = DEFAULTS["embed"]
    if isinstance(cached := try_to_load_from_cache(name, file), str):
        return cached
    print(f"Downloading {name}/{file} from Hugging Face, once.", file=sys.stderr)
    try:
        return str(hf_hub_download(name, file))
    except Exception as error:
        raise UsageError(f"Cannot load the model {name}: {describe(error).splitlines()[0]}") from None


# Behind an endpoint. A call is one attempt.


async def embed_remotely(
    client: HttpClient, model: ModelSpec, key: str | None, texts: Sequence[str]
) -> tuple[list[list[float]], int | None]:
    """OpenAI's `/embeddings`. Returns the vectors, and the tokens if the server counts them."""
    reply = await _post(client, model, key, "/embeddings", {"input": list(texts)})
    try:
        rows = sorted(reply["data"], key=lambda row: row.get("index") or 0)
        vectors = [list(map(float, row["embedding"])) for row in rows]
        usage = reply.get("usage") or {}
        if len(vectors) == len(texts) and len(set(map(len, vectors))) == 1 and vectors[0]:
            return vectors, int(usage.get("prompt_tokens") or usage.get("total_tokens") or 0) or None
    except (LookupError, TypeError, ValueError, AttributeError):
        pass
    raise ModelError(f"{model.name} did not send a vector for each text.", billed=True)


async def rerank_remotely(
    client: HttpClient, model: ModelSpec, key: str | None, query: str, texts: Sequence[str]
) -> list[float]:
    """Cohere's `/rerank`, which Jina, OpenRouter, vLLM and llama.cpp serve too."""
    body = {"query": query, "documents": list(texts), "top_n": len(texts)}
    reply = await _post(client, model, key, "/rerank", body)
    try:
        scores = {row["index"]: float(row["relevance_score"]) for row in reply["results"]}
        return [scores[n] for n in range(len(texts))]
    except (LookupError, TypeError, ValueError):
        raise ModelError(f"{model.name} did not send a score for each passage.", billed=True) from None


async def _post(
    client: HttpClient, model: ModelSpec, key: str | None, path: str, body: dict[str, Any]
) -> Any:
    if key and not (key.isascii() and key.isprintable()):
        raise ModelError(f"{model.key_name} has characters that no key has. Set it again.", "denied")
    headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {key}"} if key else {})
    content = json_bytes({"model": model.name.partition("/")[2], **body})
    received = bytearray()
    try:
        async with client.send(model.base_url + path, headers, content) as response:
            async for chunk in response.content.iter_any():
                received += chunk
                if len(received) > _LARGEST_REPLY:
                    raise ModelError(f"{model.name} sent over {_LARGEST_REPLY >> 20} MiB.", billed=True)
    except NoReply as error:
        message = f"{model.name} gave no reply at {model.base_url} ({one_line(str(error), [key or ''])})."
        raise ModelError(message, "unavailable", billed=not error.unsent) from None
    try:
        reply = from_json(received, allow_inf_nan=False)
    except ValueError:
        reply = received.decode(errors="replace")
    if response.status != 200 or error_in(reply):
        raise classify(model, [key or ""], error_in(reply) or reply, response.status, response.headers)
    return reply
