"""What a server's error means. Providers disagree on status codes, so the body decides first."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from ray_agents.core.errors import ModelError, ModelFailure
from ray_agents.core.specs import ModelSpec

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|prompt is too long|maximum context length"
    r"|exceeds? (the )?(available |model's )?context|input token count.{0,40}exceeds|maximum model length"
    r"|input is too long|greater than max_model_len"
    r"|request too large"  # over the per-minute limit by itself: only a smaller request can succeed
)
_WINDOW = re.compile(
    r"(?:maximum context length is|max_model_len=(?:max_total_tokens=)?|maximum model length of|n_ctx\":"
    r"|available context size \(|tokens >) ?(\d+)"
)
_EFFORT = re.compile(
    r"reasoning[_. ]effort|output_config\.effort|think(?:ing)? (?:value|level)|invalid reasoning value"
    r"|supports? (?:the )?(?:thinking|reasoning|effort)|reasoning is mandatory|adaptive thinking"
)
_FILTERED = re.compile(r"content_filter|content_policy_violation|responsibleaipolicyviolation")
_GONE = re.compile(
    r"model_not_found|deploymentnotfound|model_decommissioned|model not exist|not a valid model id"
    r"|model identifier is invalid|end of its life"
    r"|\bmodel\b[^\"]{0,80}(?:no longer available|has been (?:deprecated|retired|shut down))"
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits)|credit.balance|spend_limit|usage_limit_exceeded|billing_error"
    r"|specified api usage limits|perday"
)
_BAD_KEY = re.compile(r"invalid_api_key|api_key_invalid|valid api key|api key not valid|authentication_error")
_THROTTLED = re.compile(r"rate_limit|slow_down|resource_exhausted|throttlingexception")
_INVALID = re.compile(r"invalid_request|invalid_prompt|_policy|data_residency")
_SECRET = re.compile(r"(?:key|token|secret|password|authorization|auth|cookie)$", re.IGNORECASE)
_FAILED = ("error", "insufficient_system_resource")  # finish reasons: OpenRouter's, and DeepSeek's

_MAY_BE_RETIRED = (
    "Check the model's name and the base URL. If it is retired, name another with --model, "
    "or upgrade ray-agents and use a level without a pin, which names current models."
)
_NOT_FOUND = {
    "azure": "Write azure/DEPLOYMENT with your deployment's name, and check AZURE_OPENAI_ENDPOINT.",
    "bedrock": "Check its id, and that AWS_REGION offers it. If it is retired, name another with --model.",
    "vertex": "Check its name and GOOGLE_CLOUD_LOCATION. If it is retired, name another with --model.",
    "ollama": "Get it with `ollama pull`, or check the base URL.",
    "chat": "Check the base URL, and that --model names a model that the server has.",
}
_RIGHTS = {
    "azure": "that your identity has the role Cognitive Services OpenAI User",
    "bedrock": "that your identity is allowed bedrock:InvokeModel and InvokeModelWithResponseStream",
    "vertex": "that your identity has the role Vertex AI User",
}


def error_in(body: Any) -> Any:
    """The error that a body or a stream's event carries, if any."""
    if isinstance(body, list) and body:  # Gemini wraps its errors in a list
        body = body[0]
    if not isinstance(body, dict):
        return None
    if error := body.get("error"):
        return error
    if body.get("type") == "response.failed":
        return body["response"].get("error") or "the response failed"
    if body.get("type") == "error" or body.get("object") == "error":
        return body
    if (choices := body.get("choices")) and choices[0].get("finish_reason") in _FAILED:
        return choices[0].get("error") or "generation failed"
    return None


def classify(
    spec: ModelSpec, secrets: list[str], error: Any, status: int, headers: Mapping[str, str]
) -> ModelError:
    """`error` is the server's error object, or its text. One that came inside a 200 may have been billed."""
    fields = error if isinstance(error, dict) else {}
    billed = status == 200
    if billed and isinstance(fields.get("code"), int):
        status = fields["code"]
    text = f"{json.dumps(error)[:8000]} {headers.get('x-amzn-errortype', '')}".lower()
    wait = _retry_after(headers, text)
    kind, cause, remedy = _diagnose(spec, text, status, wait)
    match headers.get("x-should-retry"), kind:  # the server's own word, which the official SDKs obey too
        case "false", "throttled" | "unavailable":
            kind = "invalid"
        case "true", "invalid":
            kind = "unavailable"
    said = one_line(
        str(fields.get("message") or fields.get("Message") or fields.get("detail") or error), secrets
    )
    message = f"{spec.name} {cause} (HTTP {status}{': ' if said else ''}{said}). {remedy}"
    correction = _correction(kind, text)
    return ModelError(message, kind, status=status, retry_after=wait, billed=billed, correction=correction)


def secrets_in(named: Mapping[str, str]) -> dict[str, str]:
    """The variables or headers whose names say that they are secret, without a scheme such as `Bearer`."""
    return {name: value.rpartition(" ")[2] for name, value in named.items() if value and _SECRET.search(name)}


def one_line(text: str, secrets: list[str]) -> str:
    """A server's words, fit to show: short, printable, and without a key or a masked copy of one."""
    for secret in secrets:
        text = text.replace(secret, "[key]") if len(secret) >= 4 else text
    text = re.sub(r"[\w-]+\*{3,}[\w-]*", "[key]", text[:1000])
    if title := re.search(r"<title>([^<]*)", text, re.IGNORECASE):  # a proxy's HTML page
        text = title[1]
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    return text.rstrip(".") if len(text) <= 300 else text[:300] + "…"


def _correction(kind: ModelFailure, text: str) -> dict[str, Any]:
    if kind == "overflow" and (window := _WINDOW.search(text)) and int(window[1]) >= 512:
        return {"context_window": int(window[1])}
    if kind == "invalid" and "encrypted content" in text:  # a deployment of a model that does not reason
        return {"echo_reasoning": False}
    return {"reasoning": None} if kind == "invalid" and _EFFORT.search(text) else {}


def _diagnose(spec: ModelSpec, text: str, status: int, wait: float | None) -> tuple[ModelFailure, str, str]:
    if status == 413 or _OVERFLOW.search(text):
        return "overflow", "cannot take a request this long", "Set --context-window to the model's real size."
    temporary = status == 402 and wait is not None  # OpenRouter, while calls in flight hold the credit
    if not temporary and (status == 402 or _NO_CREDIT.search(text)):
        return "denied", "is out of credit or quota", "Add credit, or choose another --model."
    if status in (200, 400) and _FILTERED.search(text):
        return "refused", "was stopped by a content filter", "Reword the question, or choose another --model."
    if status in (401, 403) or _BAD_KEY.search(text):
        return (
            "denied",
            "refused access",
            f"Check {spec.key_name or _RIGHTS.get(spec.provider, 'the server')}.",
        )
    if status == 400 and "inference profile" in text:
        return "denied", "needs an inference profile", "Put global., us. or eu. before the model's id."
    if status in (404, 405, 410) or 300 <= status < 400 or _GONE.search(text):
        return "denied", f"was not found at {spec.base_url}", _NOT_FOUND.get(spec.provider, _MAY_BE_RETIRED)
    if temporary or status == 429 or _THROTTLED.search(text):
        return "throttled", "is rate-limited", "Try again later, or with fewer agents."
    if status >= 500 or status in (408, 409, 424) or (status == 200 and not _INVALID.search(text)):
        return "unavailable", "is unavailable", "Try again later, or set a fallback model."
    return "invalid", "rejected the request", "Check that the model supports these settings."


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    delay = re.search(r'"retrydelay": "(\d{1,9}(?:\.\d+)?)s"', text)  # Google's, in the body
    return float(delay[1]) if delay else None
