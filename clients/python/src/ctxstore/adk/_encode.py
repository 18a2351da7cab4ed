"""ADK's events and values as JSON text. `temp:` values never get past here."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from google.adk.events import Event
from google.adk.sessions import State
from google.adk.sessions._session_util import make_json_safe_state
from pydantic_core import PydanticSerializationError, to_jsonable_python

from ctxstore.common.v1 import event_pb2

_BATCH_EVENTS, _BATCH_CHARACTERS = 5000, 4 << 20
_SCALARS = frozenset({str, int, float, bool, type(None)})


def _dumps(value: object) -> str:
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        # JSON has no NaN or infinity. ADK writes null for them in an event.
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def values_json(values: Mapping[str, Any]) -> str:
    """Dates, bytes, models and the like are converted as ADK's own databases convert state."""
    return _dumps(make_json_safe_state(dict(values)))


def without_temp(state: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in state.items() if not key.startswith(State.TEMP_PREFIX)}


def event_json(event: Event) -> str:
    changes = {}
    delta = without_temp(event.actions.state_delta)
    # The server takes state from the event, so the delta must be converted by the rules for state.
    if len(delta) < len(event.actions.state_delta) or not _SCALARS.issuperset(map(type, delta.values())):
        changes["state_delta"] = make_json_safe_state(delta)
    # ADK recognises an auth scheme only by its aliases.
    if configs := event.actions.requested_auth_configs:
        changes["requested_auth_configs"] = to_jsonable_python(configs, by_alias=True, exclude_none=True)
    if changes:
        event = event.model_copy(update={"actions": event.actions.model_copy(update=changes)})
    try:
        return event.model_dump_json(exclude_none=True, fallback=repr)
    except PydanticSerializationError:
        # pydantic writes UTF-8, which has no lone surrogates. `json` escapes them.
        return _dumps(event.model_dump(mode="json", exclude_none=True, fallback=repr))


def batches(events: Iterable[Event]) -> Iterator[list[event_pb2.Event]]:
    """The events in order, in groups that each fit one request."""
    batch: list[event_pb2.Event] = []
    size = 0
    for text in map(event_json, events):
        if batch and (len(batch) == _BATCH_EVENTS or size + len(text) > _BATCH_CHARACTERS):
            yield batch
            batch, size = [], 0
        batch.append(event_pb2.Event(adk_json=text))
        size += len(text)
    if batch:
        yield batch
