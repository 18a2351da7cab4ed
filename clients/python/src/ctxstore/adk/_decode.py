"""Stored JSON as ADK's events, three times as fast as `Event.model_validate_json` and with an equal result.

Most of validation's time goes to hooks that ADK runs in Python for every model, to check what the server has checked
already. So the few models that every event has are filled in directly, as `model_construct` would. Any other field is
validated as usual, and so is the whole of an event that holds anything unexpected.
"""

import functools
import gc
import json
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from google.adk.events import Event, EventActions
from google.adk.events.event import NodeInfo
from google.genai import types
from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic_core import from_json

_Convert = Callable[[Any], Any]

_DIRECT = (Event, EventActions, NodeInfo, types.Content, types.Part, types.FunctionCall, types.FunctionResponse)
_MANY = 32
_AS_PARSED = (Any, str, bool, int, dict[str, Any], dict[str, int])

_set_fields, _set_fields_set, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
)


class _Unexpected(Exception):
    pass


def _unexpected(value: object) -> Any:
    raise _Unexpected


def _converter(annotation: Any) -> _Convert | None:
    """How a parsed value that is not null becomes a field's value. None if it is that already."""
    inner = annotation
    if get_origin(annotation) in (Union, UnionType) and get_args(annotation)[1:] == (NoneType,):
        inner = get_args(annotation)[0]
    if inner in _AS_PARSED:
        return None
    if inner is float:
        return float
    if inner in _DIRECT:
        return _builder(inner)
    if get_origin(inner) is list and get_args(inner)[0] in _DIRECT:
        build = _builder(get_args(inner)[0])
        return lambda items: [build(item) for item in items]

    @functools.cache
    def adapter() -> TypeAdapter[Any]:
        return TypeAdapter(annotation | None, config=ConfigDict(val_json_bytes="base64"))

    def validate(value: object) -> Any:
        return adapter().validate_python(value, extra="ignore")

    # Nearly every event has an empty mapping or two.
    return (lambda value: value and validate(value)) if get_origin(inner) is dict else validate


def _builder(model: type[BaseModel]) -> _Convert:
    if model.__private_attributes__:
        return _unexpected
    fields = model.model_fields
    defaults = {name: field.default for name, field in fields.items()}
    # Fields with no default that every instance can share.
    unshared = {name for name, default in defaults.items() if not isinstance(default, str | int | None)}
    converters = {name: convert for name, field in fields.items() if (convert := _converter(field.annotation))}
    for validator in model.__pydantic_decorators__.field_validators.values():
        converters |= dict.fromkeys(validator.info.fields, lambda value: value and _unexpected(value))
    aliases = {field.alias for field in fields.values()} - fields.keys()
    size, new = len(defaults), object.__new__

    def build(data: dict[str, Any]) -> BaseModel:
        values, given = defaults | data, set(data)
        if len(values) != size:
            if given & aliases:
                raise _Unexpected
            # Another worker may run a newer ADK, whose events have more fields.
            return build({name: value for name, value in data.items() if name in fields})
        if converters:
            for name in data:
                if name in converters and (value := data[name]) is not None:
                    values[name] = converters[name](value)
        if not unshared <= given:
            for name in unshared - given:
                values[name] = fields[name].get_default(call_default_factory=True)
        instance = new(model)
        _set_fields(instance, values)
        _set_fields_set(instance, given)
        _set_extra(instance, None)
        _set_private(instance, None)
        return instance

    return build


_build_event = _builder(Event)


def parse_event(text: str) -> Event:
    try:
        data = from_json(text, cache_strings="keys")
    except ValueError:
        data = json.loads(text)  # Only this one takes lone surrogates.
    try:
        event: Event = _build_event(data)
    except _Unexpected:
        event = Event.model_validate(data, extra="ignore")
    return event


def parse_events(texts: list[str]) -> list[Event]:
    # An event is some twenty containers and no cycle. Left on, the collector would scan the application's whole heap
    # during most long loads, which takes several times as long as the parsing.
    if len(texts) < _MANY or not gc.isenabled():
        return [parse_event(text) for text in texts]
    gc.disable()
    try:
        return [parse_event(text) for text in texts]
    finally:
        gc.enable()
