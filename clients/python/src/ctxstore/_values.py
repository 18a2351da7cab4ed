"""Python's JSON values to and from the contract's `Value`."""

import json
from collections.abc import Mapping
from typing import Any

from ctxstore.common.v1.value_pb2 import Value


def to_value(value: object) -> Value:
    """Takes what `json.dumps` takes, apart from NaN and the infinities."""
    return Value(json=json.dumps(value, allow_nan=False))


def from_value(value: Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "json":
        return json.loads(value.json)
    return getattr(value, kind) if kind else None


def to_values(values: Mapping[str, object]) -> dict[str, Value]:
    return {key: to_value(value) for key, value in values.items()}


def from_values(values: Mapping[str, Value]) -> dict[str, Any]:
    return {key: from_value(value) for key, value in values.items()}
