from ctxstore.common.v1 import event_pb2 as _event_pb2
from ctxstore.common.v1 import retention_pb2 as _retention_pb2
from ctxstore.common.v1 import value_pb2 as _value_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_TURN: _ClassVar[Kind]
    KIND_FACT: _ClassVar[Kind]
    KIND_PROCEDURE: _ClassVar[Kind]

class IngestMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    INGEST_MODE_UNSPECIFIED: _ClassVar[IngestMode]
    INGEST_MODE_TURNS: _ClassVar[IngestMode]
    INGEST_MODE_FACTS: _ClassVar[IngestMode]
    INGEST_MODE_BOTH: _ClassVar[IngestMode]
KIND_UNSPECIFIED: Kind
KIND_TURN: Kind
KIND_FACT: Kind
KIND_PROCEDURE: Kind
INGEST_MODE_UNSPECIFIED: IngestMode
INGEST_MODE_TURNS: IngestMode
INGEST_MODE_FACTS: IngestMode
INGEST_MODE_BOTH: IngestMode

class Memory(_message.Message):
    __slots__ = ("id", "text", "text_json", "kind", "category", "author", "role", "time", "metadata", "sources", "artifact", "revision", "update_time", "expire_time", "retirement", "app_wide", "topic")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TEXT_JSON_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    RETIREMENT_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    id: str
    text: str
    text_json: str
    kind: Kind
    category: str
    author: str
    role: str
    time: _timestamp_pb2.Timestamp
    metadata: _containers.MessageMap[str, _value_pb2.Value]
    sources: _containers.RepeatedCompositeFieldContainer[Source]
    artifact: ArtifactVersion
    revision: int
    update_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    retirement: Retirement
    app_wide: bool
    topic: str
    def __init__(self, id: _Optional[str] = ..., text: _Optional[str] = ..., text_json: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., category: _Optional[str] = ..., author: _Optional[str] = ..., role: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., metadata: _Optional[_Mapping[str, _value_pb2.Value]] = ..., sources: _Optional[_Iterable[_Union[Source, _Mapping]]] = ..., artifact: _Optional[_Union[ArtifactVersion, _Mapping]] = ..., revision: _Optional[int] = ..., update_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., retirement: _Optional[_Union[Retirement, _Mapping]] = ..., app_wide: bool = ..., topic: _Optional[str] = ...) -> None: ...

class Source(_message.Message):
    __slots__ = ("session", "event")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    session: str
    event: str
    def __init__(self, session: _Optional[str] = ..., event: _Optional[str] = ...) -> None: ...

class ArtifactVersion(_message.Message):
    __slots__ = ("name", "version", "session", "mime_type")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    session: str
    mime_type: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., session: _Optional[str] = ..., mime_type: _Optional[str] = ...) -> None: ...

class Retirement(_message.Message):
    __slots__ = ("cause", "by", "time")
    class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        CAUSE_UNSPECIFIED: _ClassVar[Retirement.Cause]
        CAUSE_CORRECTED: _ClassVar[Retirement.Cause]
        CAUSE_SUPERSEDED: _ClassVar[Retirement.Cause]
        CAUSE_REWOUND: _ClassVar[Retirement.Cause]
    CAUSE_UNSPECIFIED: Retirement.Cause
    CAUSE_CORRECTED: Retirement.Cause
    CAUSE_SUPERSEDED: Retirement.Cause
    CAUSE_REWOUND: Retirement.Cause
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    cause: Retirement.Cause
    by: str
    time: _timestamp_pb2.Timestamp
    def __init__(self, cause: _Optional[_Union[Retirement.Cause, str]] = ..., by: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class IngestOptions(_message.Message):
    __slots__ = ("mode", "category", "metadata", "ttl", "tool_results")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    MODE_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    TOOL_RESULTS_FIELD_NUMBER: _ClassVar[int]
    mode: IngestMode
    category: str
    metadata: _containers.MessageMap[str, _value_pb2.Value]
    ttl: _retention_pb2.Ttl
    tool_results: bool
    def __init__(self, mode: _Optional[_Union[IngestMode, str]] = ..., category: _Optional[str] = ..., metadata: _Optional[_Mapping[str, _value_pb2.Value]] = ..., ttl: _Optional[_Union[_retention_pb2.Ttl, _Mapping]] = ..., tool_results: bool = ...) -> None: ...

class IngestEventsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "events", "encoding", "options")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    encoding: _event_pb2.Encoding
    options: IngestOptions
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ..., options: _Optional[_Union[IngestOptions, _Mapping]] = ...) -> None: ...

class IngestSessionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "options")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    options: IngestOptions
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., options: _Optional[_Union[IngestOptions, _Mapping]] = ...) -> None: ...

class IngestResponse(_message.Message):
    __slots__ = ("added", "known", "retired", "redacted", "job")
    ADDED_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    RETIRED_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    added: int
    known: int
    retired: int
    redacted: _containers.RepeatedScalarFieldContainer[str]
    job: str
    def __init__(self, added: _Optional[int] = ..., known: _Optional[int] = ..., retired: _Optional[int] = ..., redacted: _Optional[_Iterable[str]] = ..., job: _Optional[str] = ...) -> None: ...

class NewMemory(_message.Message):
    __slots__ = ("id", "text", "text_json", "kind", "category", "author", "role", "time", "metadata", "sources", "artifact", "ttl", "supersedes", "tool")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TEXT_JSON_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    SUPERSEDES_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    id: str
    text: str
    text_json: str
    kind: Kind
    category: str
    author: str
    role: str
    time: _timestamp_pb2.Timestamp
    metadata: _containers.MessageMap[str, _value_pb2.Value]
    sources: _containers.RepeatedCompositeFieldContainer[Source]
    artifact: ArtifactVersion
    ttl: _retention_pb2.Ttl
    supersedes: _containers.RepeatedScalarFieldContainer[str]
    tool: str
    def __init__(self, id: _Optional[str] = ..., text: _Optional[str] = ..., text_json: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., category: _Optional[str] = ..., author: _Optional[str] = ..., role: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., metadata: _Optional[_Mapping[str, _value_pb2.Value]] = ..., sources: _Optional[_Iterable[_Union[Source, _Mapping]]] = ..., artifact: _Optional[_Union[ArtifactVersion, _Mapping]] = ..., ttl: _Optional[_Union[_retention_pb2.Ttl, _Mapping]] = ..., supersedes: _Optional[_Iterable[str]] = ..., tool: _Optional[str] = ...) -> None: ...

class AddMemoriesRequest(_message.Message):
    __slots__ = ("app", "user", "app_wide", "memories")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    app_wide: bool
    memories: _containers.RepeatedCompositeFieldContainer[NewMemory]
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., app_wide: bool = ..., memories: _Optional[_Iterable[_Union[NewMemory, _Mapping]]] = ...) -> None: ...

class AddMemoriesResponse(_message.Message):
    __slots__ = ("memories",)
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    memories: _containers.RepeatedCompositeFieldContainer[Added]
    def __init__(self, memories: _Optional[_Iterable[_Union[Added, _Mapping]]] = ...) -> None: ...

class Added(_message.Message):
    __slots__ = ("id", "revision", "created", "redacted")
    ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    id: str
    revision: int
    created: bool
    redacted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., revision: _Optional[int] = ..., created: bool = ..., redacted: _Optional[_Iterable[str]] = ...) -> None: ...

class Filter(_message.Message):
    __slots__ = ("categories", "kinds", "authors", "sessions", "from_time", "before_time", "metadata")
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    AUTHORS_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    FROM_TIME_FIELD_NUMBER: _ClassVar[int]
    BEFORE_TIME_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    categories: _containers.RepeatedScalarFieldContainer[str]
    kinds: _containers.RepeatedScalarFieldContainer[Kind]
    authors: _containers.RepeatedScalarFieldContainer[str]
    sessions: _containers.RepeatedScalarFieldContainer[str]
    from_time: _timestamp_pb2.Timestamp
    before_time: _timestamp_pb2.Timestamp
    metadata: _containers.RepeatedCompositeFieldContainer[MetadataCondition]
    def __init__(self, categories: _Optional[_Iterable[str]] = ..., kinds: _Optional[_Iterable[_Union[Kind, str]]] = ..., authors: _Optional[_Iterable[str]] = ..., sessions: _Optional[_Iterable[str]] = ..., from_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., before_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., metadata: _Optional[_Iterable[_Union[MetadataCondition, _Mapping]]] = ...) -> None: ...

class MetadataCondition(_message.Message):
    __slots__ = ("key", "operator", "value")
    class Operator(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        OPERATOR_UNSPECIFIED: _ClassVar[MetadataCondition.Operator]
        OPERATOR_NOT_EQUAL: _ClassVar[MetadataCondition.Operator]
        OPERATOR_LESS: _ClassVar[MetadataCondition.Operator]
        OPERATOR_AT_MOST: _ClassVar[MetadataCondition.Operator]
        OPERATOR_GREATER: _ClassVar[MetadataCondition.Operator]
        OPERATOR_AT_LEAST: _ClassVar[MetadataCondition.Operator]
        OPERATOR_EXISTS: _ClassVar[MetadataCondition.Operator]
        OPERATOR_CONTAINS: _ClassVar[MetadataCondition.Operator]
    OPERATOR_UNSPECIFIED: MetadataCondition.Operator
    OPERATOR_NOT_EQUAL: MetadataCondition.Operator
    OPERATOR_LESS: MetadataCondition.Operator
    OPERATOR_AT_MOST: MetadataCondition.Operator
    OPERATOR_GREATER: MetadataCondition.Operator
    OPERATOR_AT_LEAST: MetadataCondition.Operator
    OPERATOR_EXISTS: MetadataCondition.Operator
    OPERATOR_CONTAINS: MetadataCondition.Operator
    KEY_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    operator: MetadataCondition.Operator
    value: _value_pb2.Value
    def __init__(self, key: _Optional[str] = ..., operator: _Optional[_Union[MetadataCondition.Operator, str]] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...

class SearchMemoriesRequest(_message.Message):
    __slots__ = ("app", "user", "query", "filter", "limit", "max_tokens", "as_of", "app_wide", "user_only")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    AS_OF_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    USER_ONLY_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    query: str
    filter: Filter
    limit: int
    max_tokens: int
    as_of: _timestamp_pb2.Timestamp
    app_wide: bool
    user_only: bool
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., query: _Optional[str] = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., limit: _Optional[int] = ..., max_tokens: _Optional[int] = ..., as_of: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., app_wide: bool = ..., user_only: bool = ...) -> None: ...

class SearchMemoriesResponse(_message.Message):
    __slots__ = ("hits", "words_only", "missing_vectors", "tokens")
    HITS_FIELD_NUMBER: _ClassVar[int]
    WORDS_ONLY_FIELD_NUMBER: _ClassVar[int]
    MISSING_VECTORS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    hits: _containers.RepeatedCompositeFieldContainer[Hit]
    words_only: str
    missing_vectors: int
    tokens: int
    def __init__(self, hits: _Optional[_Iterable[_Union[Hit, _Mapping]]] = ..., words_only: _Optional[str] = ..., missing_vectors: _Optional[int] = ..., tokens: _Optional[int] = ...) -> None: ...

class Hit(_message.Message):
    __slots__ = ("memory", "score", "parts")
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    memory: Memory
    score: float
    parts: ScoreParts
    def __init__(self, memory: _Optional[_Union[Memory, _Mapping]] = ..., score: _Optional[float] = ..., parts: _Optional[_Union[ScoreParts, _Mapping]] = ...) -> None: ...

class ScoreParts(_message.Message):
    __slots__ = ("words", "meaning", "context", "author", "time", "prior")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    MEANING_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    PRIOR_FIELD_NUMBER: _ClassVar[int]
    words: float
    meaning: float
    context: float
    author: float
    time: float
    prior: float
    def __init__(self, words: _Optional[float] = ..., meaning: _Optional[float] = ..., context: _Optional[float] = ..., author: _Optional[float] = ..., time: _Optional[float] = ..., prior: _Optional[float] = ...) -> None: ...

class GetMemoryRequest(_message.Message):
    __slots__ = ("app", "user", "app_wide", "id", "as_of")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    AS_OF_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    app_wide: bool
    id: str
    as_of: _timestamp_pb2.Timestamp
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., app_wide: bool = ..., id: _Optional[str] = ..., as_of: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListMemoriesRequest(_message.Message):
    __slots__ = ("app", "user", "app_wide", "filter", "newest_first", "include_retired", "as_of", "page_size", "page_token")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIRST_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_RETIRED_FIELD_NUMBER: _ClassVar[int]
    AS_OF_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    app_wide: bool
    filter: Filter
    newest_first: bool
    include_retired: bool
    as_of: _timestamp_pb2.Timestamp
    page_size: int
    page_token: str
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., app_wide: bool = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., newest_first: bool = ..., include_retired: bool = ..., as_of: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListMemoriesResponse(_message.Message):
    __slots__ = ("memories", "next_page_token")
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    memories: _containers.RepeatedCompositeFieldContainer[Memory]
    next_page_token: str
    def __init__(self, memories: _Optional[_Iterable[_Union[Memory, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListMemoryRevisionsRequest(_message.Message):
    __slots__ = ("app", "user", "app_wide", "id", "page_size", "page_token")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    app_wide: bool
    id: str
    page_size: int
    page_token: str
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., app_wide: bool = ..., id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class CorrectMemoryRequest(_message.Message):
    __slots__ = ("app", "user", "app_wide", "id", "text", "text_json", "category", "metadata", "remove_metadata", "ttl", "expected_revision")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TEXT_JSON_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    REMOVE_METADATA_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_REVISION_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    app_wide: bool
    id: str
    text: str
    text_json: str
    category: str
    metadata: _containers.MessageMap[str, _value_pb2.Value]
    remove_metadata: _containers.RepeatedScalarFieldContainer[str]
    ttl: _retention_pb2.Ttl
    expected_revision: int
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., app_wide: bool = ..., id: _Optional[str] = ..., text: _Optional[str] = ..., text_json: _Optional[str] = ..., category: _Optional[str] = ..., metadata: _Optional[_Mapping[str, _value_pb2.Value]] = ..., remove_metadata: _Optional[_Iterable[str]] = ..., ttl: _Optional[_Union[_retention_pb2.Ttl, _Mapping]] = ..., expected_revision: _Optional[int] = ...) -> None: ...

class RollBackMemoryRequest(_message.Message):
    __slots__ = ("app", "user", "app_wide", "id", "revision")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    app_wide: bool
    id: str
    revision: int
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., app_wide: bool = ..., id: _Optional[str] = ..., revision: _Optional[int] = ...) -> None: ...

class DeleteMemoryRequest(_message.Message):
    __slots__ = ("app", "user", "app_wide", "id")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    app_wide: bool
    id: str
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., app_wide: bool = ..., id: _Optional[str] = ...) -> None: ...

class ForgetMemoriesRequest(_message.Message):
    __slots__ = ("app", "user", "app_wide", "filter", "all")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    APP_WIDE_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    ALL_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    app_wide: bool
    filter: Filter
    all: bool
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., app_wide: bool = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., all: bool = ...) -> None: ...

class ForgetResponse(_message.Message):
    __slots__ = ("forgotten",)
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    forgotten: int
    def __init__(self, forgotten: _Optional[int] = ...) -> None: ...
