from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Service(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SERVICE_UNSPECIFIED: _ClassVar[Service]
    SERVICE_SESSION: _ClassVar[Service]
    SERVICE_MEMORY: _ClassVar[Service]
    SERVICE_ARTIFACT: _ClassVar[Service]
SERVICE_UNSPECIFIED: Service
SERVICE_SESSION: Service
SERVICE_MEMORY: Service
SERVICE_ARTIFACT: Service

class AuditRecord(_message.Message):
    __slots__ = ("id", "service", "method", "caller", "app", "user", "session", "start_time", "duration", "code", "reason", "trace_id", "parent_id", "step", "children", "receipt_id")
    ID_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    CHILDREN_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    service: Service
    method: str
    caller: str
    app: str
    user: str
    session: str
    start_time: _timestamp_pb2.Timestamp
    duration: _duration_pb2.Duration
    code: int
    reason: str
    trace_id: str
    parent_id: str
    step: Step
    children: _containers.RepeatedCompositeFieldContainer[Step]
    receipt_id: str
    def __init__(self, id: _Optional[str] = ..., service: _Optional[_Union[Service, str]] = ..., method: _Optional[str] = ..., caller: _Optional[str] = ..., app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., code: _Optional[int] = ..., reason: _Optional[str] = ..., trace_id: _Optional[str] = ..., parent_id: _Optional[str] = ..., step: _Optional[_Union[Step, _Mapping]] = ..., children: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., receipt_id: _Optional[str] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("operation", "invocation", "agent", "parent_agent", "names", "categories", "violations", "redacted", "numbers", "labels", "placements", "start_time", "duration")
    class NumbersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    INVOCATION_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PARENT_AGENT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PLACEMENTS_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    operation: str
    invocation: str
    agent: str
    parent_agent: str
    names: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    violations: _containers.RepeatedScalarFieldContainer[str]
    redacted: _containers.RepeatedScalarFieldContainer[str]
    numbers: _containers.ScalarMap[str, int]
    labels: _containers.ScalarMap[str, str]
    placements: _containers.RepeatedCompositeFieldContainer[Placement]
    start_time: _timestamp_pb2.Timestamp
    duration: _duration_pb2.Duration
    def __init__(self, operation: _Optional[str] = ..., invocation: _Optional[str] = ..., agent: _Optional[str] = ..., parent_agent: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ..., violations: _Optional[_Iterable[str]] = ..., redacted: _Optional[_Iterable[str]] = ..., numbers: _Optional[_Mapping[str, int]] = ..., labels: _Optional[_Mapping[str, str]] = ..., placements: _Optional[_Iterable[_Union[Placement, _Mapping]]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Placement(_message.Message):
    __slots__ = ("event", "state_key", "memory", "artifact")
    class Event(_message.Message):
        __slots__ = ("kinds", "author", "tools", "category", "provider_handle")
        KINDS_FIELD_NUMBER: _ClassVar[int]
        AUTHOR_FIELD_NUMBER: _ClassVar[int]
        TOOLS_FIELD_NUMBER: _ClassVar[int]
        CATEGORY_FIELD_NUMBER: _ClassVar[int]
        PROVIDER_HANDLE_FIELD_NUMBER: _ClassVar[int]
        kinds: _containers.RepeatedScalarFieldContainer[str]
        author: str
        tools: _containers.RepeatedScalarFieldContainer[str]
        category: str
        provider_handle: bool
        def __init__(self, kinds: _Optional[_Iterable[str]] = ..., author: _Optional[str] = ..., tools: _Optional[_Iterable[str]] = ..., category: _Optional[str] = ..., provider_handle: bool = ...) -> None: ...
    class Memory(_message.Message):
        __slots__ = ("kind", "author", "topic", "category", "raw_tool_response", "tool")
        KIND_FIELD_NUMBER: _ClassVar[int]
        AUTHOR_FIELD_NUMBER: _ClassVar[int]
        TOPIC_FIELD_NUMBER: _ClassVar[int]
        CATEGORY_FIELD_NUMBER: _ClassVar[int]
        RAW_TOOL_RESPONSE_FIELD_NUMBER: _ClassVar[int]
        TOOL_FIELD_NUMBER: _ClassVar[int]
        kind: str
        author: str
        topic: str
        category: str
        raw_tool_response: bool
        tool: str
        def __init__(self, kind: _Optional[str] = ..., author: _Optional[str] = ..., topic: _Optional[str] = ..., category: _Optional[str] = ..., raw_tool_response: bool = ..., tool: _Optional[str] = ...) -> None: ...
    class Artifact(_message.Message):
        __slots__ = ("name", "user_scoped", "category", "sensitive", "explicit_retention")
        NAME_FIELD_NUMBER: _ClassVar[int]
        USER_SCOPED_FIELD_NUMBER: _ClassVar[int]
        CATEGORY_FIELD_NUMBER: _ClassVar[int]
        SENSITIVE_FIELD_NUMBER: _ClassVar[int]
        EXPLICIT_RETENTION_FIELD_NUMBER: _ClassVar[int]
        name: str
        user_scoped: bool
        category: str
        sensitive: bool
        explicit_retention: bool
        def __init__(self, name: _Optional[str] = ..., user_scoped: bool = ..., category: _Optional[str] = ..., sensitive: bool = ..., explicit_retention: bool = ...) -> None: ...
    EVENT_FIELD_NUMBER: _ClassVar[int]
    STATE_KEY_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    event: Placement.Event
    state_key: str
    memory: Placement.Memory
    artifact: Placement.Artifact
    def __init__(self, event: _Optional[_Union[Placement.Event, _Mapping]] = ..., state_key: _Optional[str] = ..., memory: _Optional[_Union[Placement.Memory, _Mapping]] = ..., artifact: _Optional[_Union[Placement.Artifact, _Mapping]] = ...) -> None: ...
