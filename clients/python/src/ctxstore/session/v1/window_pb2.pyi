from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ProviderStorage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PROVIDER_STORAGE_UNSPECIFIED: _ClassVar[ProviderStorage]
    PROVIDER_STORAGE_ALLOWED: _ClassVar[ProviderStorage]
    PROVIDER_STORAGE_DENIED: _ClassVar[ProviderStorage]
PROVIDER_STORAGE_UNSPECIFIED: ProviderStorage
PROVIDER_STORAGE_ALLOWED: ProviderStorage
PROVIDER_STORAGE_DENIED: ProviderStorage

class WindowOptions(_message.Message):
    __slots__ = ("last_turns", "max_tokens", "ignore_summaries", "step_turns", "agent", "branch", "branch_only", "cache", "covered_turns")
    LAST_TURNS_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_SUMMARIES_FIELD_NUMBER: _ClassVar[int]
    STEP_TURNS_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    BRANCH_ONLY_FIELD_NUMBER: _ClassVar[int]
    CACHE_FIELD_NUMBER: _ClassVar[int]
    COVERED_TURNS_FIELD_NUMBER: _ClassVar[int]
    last_turns: int
    max_tokens: int
    ignore_summaries: bool
    step_turns: int
    agent: str
    branch: str
    branch_only: bool
    cache: CacheOptions
    covered_turns: int
    def __init__(self, last_turns: _Optional[int] = ..., max_tokens: _Optional[int] = ..., ignore_summaries: bool = ..., step_turns: _Optional[int] = ..., agent: _Optional[str] = ..., branch: _Optional[str] = ..., branch_only: bool = ..., cache: _Optional[_Union[CacheOptions, _Mapping]] = ..., covered_turns: _Optional[int] = ...) -> None: ...

class LeftOut(_message.Message):
    __slots__ = ("rewound_events", "summarised_events", "other_events", "summaries", "pending_call_sequences", "tokens")
    REWOUND_EVENTS_FIELD_NUMBER: _ClassVar[int]
    SUMMARISED_EVENTS_FIELD_NUMBER: _ClassVar[int]
    OTHER_EVENTS_FIELD_NUMBER: _ClassVar[int]
    SUMMARIES_FIELD_NUMBER: _ClassVar[int]
    PENDING_CALL_SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    rewound_events: int
    summarised_events: int
    other_events: int
    summaries: int
    pending_call_sequences: _containers.RepeatedScalarFieldContainer[int]
    tokens: int
    def __init__(self, rewound_events: _Optional[int] = ..., summarised_events: _Optional[int] = ..., other_events: _Optional[int] = ..., summaries: _Optional[int] = ..., pending_call_sequences: _Optional[_Iterable[int]] = ..., tokens: _Optional[int] = ...) -> None: ...

class Continuation(_message.Message):
    __slots__ = ("agent", "branch", "interaction_id", "environment_id", "sequence", "withheld")
    class Withheld(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        WITHHELD_UNSPECIFIED: _ClassVar[Continuation.Withheld]
        WITHHELD_STORAGE_DENIED: _ClassVar[Continuation.Withheld]
        WITHHELD_COMPACTED: _ClassVar[Continuation.Withheld]
    WITHHELD_UNSPECIFIED: Continuation.Withheld
    WITHHELD_STORAGE_DENIED: Continuation.Withheld
    WITHHELD_COMPACTED: Continuation.Withheld
    AGENT_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    INTERACTION_ID_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    WITHHELD_FIELD_NUMBER: _ClassVar[int]
    agent: str
    branch: str
    interaction_id: str
    environment_id: str
    sequence: int
    withheld: Continuation.Withheld
    def __init__(self, agent: _Optional[str] = ..., branch: _Optional[str] = ..., interaction_id: _Optional[str] = ..., environment_id: _Optional[str] = ..., sequence: _Optional[int] = ..., withheld: _Optional[_Union[Continuation.Withheld, str]] = ...) -> None: ...

class CacheOptions(_message.Message):
    __slots__ = ("min_tokens", "ttl", "max_uses", "context")
    MIN_TOKENS_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    MAX_USES_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    min_tokens: int
    ttl: _duration_pb2.Duration
    max_uses: int
    context: str
    def __init__(self, min_tokens: _Optional[int] = ..., ttl: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_uses: _Optional[int] = ..., context: _Optional[str] = ...) -> None: ...

class CacheAdvice(_message.Message):
    __slots__ = ("action", "name", "contents_count", "tokens", "fingerprint", "expire_time")
    class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ACTION_UNSPECIFIED: _ClassVar[CacheAdvice.Action]
        ACTION_NONE: _ClassVar[CacheAdvice.Action]
        ACTION_CREATE: _ClassVar[CacheAdvice.Action]
        ACTION_REUSE: _ClassVar[CacheAdvice.Action]
        ACTION_REFRESH: _ClassVar[CacheAdvice.Action]
    ACTION_UNSPECIFIED: CacheAdvice.Action
    ACTION_NONE: CacheAdvice.Action
    ACTION_CREATE: CacheAdvice.Action
    ACTION_REUSE: CacheAdvice.Action
    ACTION_REFRESH: CacheAdvice.Action
    ACTION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONTENTS_COUNT_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    action: CacheAdvice.Action
    name: str
    contents_count: int
    tokens: int
    fingerprint: str
    expire_time: _timestamp_pb2.Timestamp
    def __init__(self, action: _Optional[_Union[CacheAdvice.Action, str]] = ..., name: _Optional[str] = ..., contents_count: _Optional[int] = ..., tokens: _Optional[int] = ..., fingerprint: _Optional[str] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Compaction(_message.Message):
    __slots__ = ("interval", "overlap", "token_threshold", "lull", "keep_recent_turns", "model", "prompt")
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    TOKEN_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    LULL_FIELD_NUMBER: _ClassVar[int]
    KEEP_RECENT_TURNS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    interval: int
    overlap: int
    token_threshold: int
    lull: _duration_pb2.Duration
    keep_recent_turns: int
    model: str
    prompt: str
    def __init__(self, interval: _Optional[int] = ..., overlap: _Optional[int] = ..., token_threshold: _Optional[int] = ..., lull: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., keep_recent_turns: _Optional[int] = ..., model: _Optional[str] = ..., prompt: _Optional[str] = ...) -> None: ...
