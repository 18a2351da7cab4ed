from ctxstore.common.v1 import event_pb2 as _event_pb2
from ctxstore.common.v1 import retention_pb2 as _retention_pb2
from ctxstore.common.v1 import value_pb2 as _value_pb2
from ctxstore.session.v1 import window_pb2 as _window_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Session(_message.Message):
    __slots__ = ("app", "user", "id", "title", "labels", "revision", "last_sequence", "create_time", "update_time", "expire_time", "state")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    LAST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    id: str
    title: str
    labels: _containers.ScalarMap[str, str]
    revision: str
    last_sequence: int
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    state: State
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., id: _Optional[str] = ..., title: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., revision: _Optional[str] = ..., last_sequence: _Optional[int] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., state: _Optional[_Union[State, _Mapping]] = ...) -> None: ...

class State(_message.Message):
    __slots__ = ("values", "json")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    VALUES_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    values: _containers.MessageMap[str, _value_pb2.Value]
    json: str
    def __init__(self, values: _Optional[_Mapping[str, _value_pb2.Value]] = ..., json: _Optional[str] = ...) -> None: ...

class CreateSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "state", "state_json", "title", "labels", "ttl", "request_id", "encoding")
    class StateEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_JSON_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    state: _containers.MessageMap[str, _value_pb2.Value]
    state_json: str
    title: str
    labels: _containers.ScalarMap[str, str]
    ttl: _retention_pb2.Ttl
    request_id: str
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., state: _Optional[_Mapping[str, _value_pb2.Value]] = ..., state_json: _Optional[str] = ..., title: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., ttl: _Optional[_Union[_retention_pb2.Ttl, _Mapping]] = ..., request_id: _Optional[str] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class EventFilter(_message.Message):
    __slots__ = ("after_cursor", "from_time", "last")
    AFTER_CURSOR_FIELD_NUMBER: _ClassVar[int]
    FROM_TIME_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    after_cursor: str
    from_time: _timestamp_pb2.Timestamp
    last: int
    def __init__(self, after_cursor: _Optional[str] = ..., from_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., last: _Optional[int] = ...) -> None: ...

class GetSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "filter", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    filter: EventFilter
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., filter: _Optional[_Union[EventFilter, _Mapping]] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class GetSessionResponse(_message.Message):
    __slots__ = ("session", "events", "next_page_token", "cursor", "reset", "needs_window")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    NEEDS_WINDOW_FIELD_NUMBER: _ClassVar[int]
    session: Session
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    next_page_token: str
    cursor: str
    reset: bool
    needs_window: bool
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ..., events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., cursor: _Optional[str] = ..., reset: bool = ..., needs_window: bool = ...) -> None: ...

class ListEventsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "filter", "newest_first", "page_size", "page_token", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIRST_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    filter: EventFilter
    newest_first: bool
    page_size: int
    page_token: str
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., filter: _Optional[_Union[EventFilter, _Mapping]] = ..., newest_first: bool = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class ListEventsResponse(_message.Message):
    __slots__ = ("events", "next_page_token", "cursor", "reset", "needs_window")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    NEEDS_WINDOW_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    next_page_token: str
    cursor: str
    reset: bool
    needs_window: bool
    def __init__(self, events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., cursor: _Optional[str] = ..., reset: bool = ..., needs_window: bool = ...) -> None: ...

class ListSessionsRequest(_message.Message):
    __slots__ = ("app", "user", "newest_first", "by_id", "labels", "page_size", "page_token", "skip", "include_state", "include_total", "encoding")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIRST_FIELD_NUMBER: _ClassVar[int]
    BY_ID_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_STATE_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_TOTAL_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    newest_first: bool
    by_id: bool
    labels: _containers.ScalarMap[str, str]
    page_size: int
    page_token: str
    skip: int
    include_state: bool
    include_total: bool
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., newest_first: bool = ..., by_id: bool = ..., labels: _Optional[_Mapping[str, str]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., skip: _Optional[int] = ..., include_state: bool = ..., include_total: bool = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class ListSessionsResponse(_message.Message):
    __slots__ = ("sessions", "next_page_token", "total_size")
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_SIZE_FIELD_NUMBER: _ClassVar[int]
    sessions: _containers.RepeatedCompositeFieldContainer[Session]
    next_page_token: str
    total_size: int
    def __init__(self, sessions: _Optional[_Iterable[_Union[Session, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total_size: _Optional[int] = ...) -> None: ...

class UpdateSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "title", "labels", "remove_labels", "ttl")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    REMOVE_LABELS_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    title: str
    labels: _containers.ScalarMap[str, str]
    remove_labels: _containers.RepeatedScalarFieldContainer[str]
    ttl: _retention_pb2.Ttl
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., title: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., remove_labels: _Optional[_Iterable[str]] = ..., ttl: _Optional[_Union[_retention_pb2.Ttl, _Mapping]] = ...) -> None: ...

class DeleteSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "cascade")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    CASCADE_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    cascade: bool
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., cascade: bool = ...) -> None: ...

class DeleteSessionResponse(_message.Message):
    __slots__ = ("deleted",)
    DELETED_FIELD_NUMBER: _ClassVar[int]
    deleted: bool
    def __init__(self, deleted: bool = ...) -> None: ...

class AppendEventRequest(_message.Message):
    __slots__ = ("app", "user", "session", "event", "encoding", "expected_revision", "replace")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_REVISION_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    event: _event_pb2.Event
    encoding: _event_pb2.Encoding
    expected_revision: str
    replace: bool
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., event: _Optional[_Union[_event_pb2.Event, _Mapping]] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ..., expected_revision: _Optional[str] = ..., replace: bool = ...) -> None: ...

class AppendEventResponse(_message.Message):
    __slots__ = ("revision", "event")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    revision: str
    event: Appended
    def __init__(self, revision: _Optional[str] = ..., event: _Optional[_Union[Appended, _Mapping]] = ...) -> None: ...

class AppendEventsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "events", "encoding", "expected_revision", "replace")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_REVISION_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    encoding: _event_pb2.Encoding
    expected_revision: str
    replace: bool
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ..., expected_revision: _Optional[str] = ..., replace: bool = ...) -> None: ...

class AppendEventsResponse(_message.Message):
    __slots__ = ("revision", "events")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    revision: str
    events: _containers.RepeatedCompositeFieldContainer[Appended]
    def __init__(self, revision: _Optional[str] = ..., events: _Optional[_Iterable[_Union[Appended, _Mapping]]] = ...) -> None: ...

class Appended(_message.Message):
    __slots__ = ("id", "sequence", "redacted")
    ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    id: str
    sequence: int
    redacted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., sequence: _Optional[int] = ..., redacted: _Optional[_Iterable[str]] = ...) -> None: ...

class GetStateRequest(_message.Message):
    __slots__ = ("app", "user", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class UpdateStateRequest(_message.Message):
    __slots__ = ("app", "user", "set", "delete")
    class SetEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    set: _containers.MessageMap[str, _value_pb2.Value]
    delete: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., set: _Optional[_Mapping[str, _value_pb2.Value]] = ..., delete: _Optional[_Iterable[str]] = ...) -> None: ...

class UpdateStateResponse(_message.Message):
    __slots__ = ("redacted",)
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    redacted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, redacted: _Optional[_Iterable[str]] = ...) -> None: ...

class GetWindowRequest(_message.Message):
    __slots__ = ("app", "user", "session", "options", "encoding", "page_token")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    options: _window_pb2.WindowOptions
    encoding: _event_pb2.Encoding
    page_token: str
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., options: _Optional[_Union[_window_pb2.WindowOptions, _Mapping]] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ..., page_token: _Optional[str] = ...) -> None: ...

class GetWindowResponse(_message.Message):
    __slots__ = ("session", "events", "next_page_token", "cursor", "tokens", "over_budget", "left_out", "provider_storage", "continuations", "cache", "compaction", "compaction_needs_model")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    OVER_BUDGET_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_STORAGE_FIELD_NUMBER: _ClassVar[int]
    CONTINUATIONS_FIELD_NUMBER: _ClassVar[int]
    CACHE_FIELD_NUMBER: _ClassVar[int]
    COMPACTION_FIELD_NUMBER: _ClassVar[int]
    COMPACTION_NEEDS_MODEL_FIELD_NUMBER: _ClassVar[int]
    session: Session
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    next_page_token: str
    cursor: str
    tokens: int
    over_budget: bool
    left_out: _window_pb2.LeftOut
    provider_storage: _window_pb2.ProviderStorage
    continuations: _containers.RepeatedCompositeFieldContainer[_window_pb2.Continuation]
    cache: _window_pb2.CacheAdvice
    compaction: _window_pb2.Compaction
    compaction_needs_model: bool
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ..., events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., cursor: _Optional[str] = ..., tokens: _Optional[int] = ..., over_budget: bool = ..., left_out: _Optional[_Union[_window_pb2.LeftOut, _Mapping]] = ..., provider_storage: _Optional[_Union[_window_pb2.ProviderStorage, str]] = ..., continuations: _Optional[_Iterable[_Union[_window_pb2.Continuation, _Mapping]]] = ..., cache: _Optional[_Union[_window_pb2.CacheAdvice, _Mapping]] = ..., compaction: _Optional[_Union[_window_pb2.Compaction, _Mapping]] = ..., compaction_needs_model: bool = ...) -> None: ...

class CompactSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "summary", "end_sequence", "keep_recent_turns", "wait", "request_id", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    END_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    KEEP_RECENT_TURNS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    summary: str
    end_sequence: int
    keep_recent_turns: int
    wait: bool
    request_id: str
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., summary: _Optional[str] = ..., end_sequence: _Optional[int] = ..., keep_recent_turns: _Optional[int] = ..., wait: bool = ..., request_id: _Optional[str] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class CompactSessionResponse(_message.Message):
    __slots__ = ("summary", "queued")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    summary: _event_pb2.Event
    queued: bool
    def __init__(self, summary: _Optional[_Union[_event_pb2.Event, _Mapping]] = ..., queued: bool = ...) -> None: ...

class UpdateCompactionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "compaction")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    COMPACTION_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    compaction: _window_pb2.Compaction
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., compaction: _Optional[_Union[_window_pb2.Compaction, _Mapping]] = ...) -> None: ...

class RewindSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "before_invocation", "expected_revision", "request_id", "skip_artifacts", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    BEFORE_INVOCATION_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_REVISION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SKIP_ARTIFACTS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    before_invocation: str
    expected_revision: str
    request_id: str
    skip_artifacts: bool
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., before_invocation: _Optional[str] = ..., expected_revision: _Optional[str] = ..., request_id: _Optional[str] = ..., skip_artifacts: bool = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class RewindSessionResponse(_message.Message):
    __slots__ = ("session", "event", "artifacts_pending")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    ARTIFACTS_PENDING_FIELD_NUMBER: _ClassVar[int]
    session: Session
    event: _event_pb2.Event
    artifacts_pending: bool
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ..., event: _Optional[_Union[_event_pb2.Event, _Mapping]] = ..., artifacts_pending: bool = ...) -> None: ...

class ForkSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "before_invocation", "new_session", "request_id", "skip_artifacts", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    BEFORE_INVOCATION_FIELD_NUMBER: _ClassVar[int]
    NEW_SESSION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SKIP_ARTIFACTS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    before_invocation: str
    new_session: str
    request_id: str
    skip_artifacts: bool
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., before_invocation: _Optional[str] = ..., new_session: _Optional[str] = ..., request_id: _Optional[str] = ..., skip_artifacts: bool = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class ForkSessionResponse(_message.Message):
    __slots__ = ("session", "artifacts_pending")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ARTIFACTS_PENDING_FIELD_NUMBER: _ClassVar[int]
    session: Session
    artifacts_pending: bool
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ..., artifacts_pending: bool = ...) -> None: ...

class WatchSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "after_sequence", "after_cursor", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    AFTER_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    AFTER_CURSOR_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    after_sequence: int
    after_cursor: str
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., after_sequence: _Optional[int] = ..., after_cursor: _Optional[str] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class WatchSessionResponse(_message.Message):
    __slots__ = ("events", "cursor")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    cursor: str
    def __init__(self, events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ..., cursor: _Optional[str] = ...) -> None: ...
