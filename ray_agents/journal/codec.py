"""Events as JSON. An event's class name and field names are part of the stored format."""

import json
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError

from ray_agents.core import events
from ray_agents.core.events import Event


@cache
def _adapter(type_name: str) -> TypeAdapter[Any]:
    return TypeAdapter(getattr(events, type_name))


def encode(event: Event) -> bytes:
    adapter = _adapter(type(event).__name__)
    try:
        return adapter.dump_json(event, warnings=False)
    except PydanticSerializationError:  # half a surrogate pair, which models and pages do send
        data = adapter.dump_python(event, warnings=False)
        return json.dumps(data, ensure_ascii=False, default=str).encode(errors="replace")


def decode(type_name: str, data: str) -> Event:
    event: Event = _adapter(type_name).validate_json(data)
    return event
