"""Events as JSON. An event's class name and field names are part of the stored format."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from ray_agents.core import events
from ray_agents.core.errors import UsageError
from ray_agents.core.events import Event
from ray_agents.core.text import json_bytes


@cache
def _adapter(type_name: str) -> TypeAdapter[Any]:
    return TypeAdapter(getattr(events, type_name))


def encode(event: Event) -> bytes:
    adapter = _adapter(type(event).__name__)
    try:
        return adapter.serializer.to_json(event, warnings=False)
    except PydanticSerializationError:
        return json_bytes(adapter.dump_python(event, warnings=False))


def decode(type_name: str, data: str | bytes) -> Event:
    event: Event = _adapter(type_name).validator.validate_json(data)
    return event


def check_storable(event: Event) -> None:
    """Refuse an event that holds a value of the wrong type. It would make its run unreadable."""
    try:
        decode(type(event).__name__, encode(event))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise UsageError(
            f"{place} is {fault['input']!r:.60}, which cannot be stored. {fault['msg']}."
        ) from None
