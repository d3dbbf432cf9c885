"""The SDK's names inside the sandbox. They only pass JSON to `Sdk.call`, where all checks are made."""

PRELUDE = """
import json as _json
from dataclasses import dataclass as _dataclass


@_dataclass
class Outcome:
    ok: bool
    result: object
    error: object
    spec: object


def _plain(value):
    if isinstance(value, Outcome):
        return {"ok": value.ok, "result": value.result, "error": value.error}
    return sorted(value, key=str) if isinstance(value, (set, frozenset)) else str(value)


def _call(method, /, **arguments):
    return _json.loads(_host(_json.dumps([method, arguments], default=_plain, ensure_ascii=False)))


def _many(method, inputs, /, **options):
    if isinstance(inputs, (str, dict)):
        raise TypeError(method + " takes a list. Put a single input in brackets.")
    inputs = list(inputs)
    replies = _call(method, inputs=inputs, **options)
    return [Outcome(error is None, result, error, spec) for (result, error), spec in zip(replies, inputs)]


class _Search:
    def web_many(self, queries, limit_per_query=10, **options):
        return _many("web_many", queries, limit_per_query=limit_per_query, **options)

    def people_many(self, queries, limit_per_query=10, **options):
        return _many("people_many", queries, limit_per_query=limit_per_query, **options)


class _Content:
    def fetch_many(self, urls, **options):
        return _many("fetch_many", urls, **options)


class _Llm:
    def extract_many(self, inputs, instruction, output_schema, **options):
        return _many("extract_many", inputs, instruction=instruction, output_schema=output_schema, **options)


class Checkpoint:
    def __init__(self, name):
        self.name = name

    def has(self, key):
        return _call("checkpoint_has", name=self.name, key=key)

    def get(self, key):
        return _call("checkpoint_get", name=self.name, key=key)

    def record(self, key, value):
        if isinstance(value, Outcome):
            return self.record(key, value.result)
        if isinstance(value, list) and any(isinstance(item, Outcome) for item in value):
            raise TypeError("Record outcomes one by one, each under its own key.")
        return _call("checkpoint_record", name=self.name, key=key, value=value)

    def read_all(self):
        return _call("checkpoint_read_all", name=self.name)


def _one(method, given):
    outcome = _many(method, [given])[0]
    if not outcome.ok:
        raise ValueError(outcome.error)
    return outcome.result


def list_documents(filter="", where=(), page=1):
    return _one("list_documents", {"filter": filter, "where": where, "page": page})


def outline(url, pages="", section=""):
    return _one("outline", {"url": url, "pages": pages, "section": section})


def record_rows(rows):
    return _many("record_rows", rows)


def cite(quotes):
    return _many("cite", quotes)


def restore_sdk():
    global search, content, llm
    search, content, llm = _Search(), _Content(), _Llm()


restore_sdk()
"""
