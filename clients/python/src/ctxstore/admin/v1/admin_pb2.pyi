from ctxstore.admin.v1 import record_pb2 as _record_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExportUserRequest(_message.Message):
    __slots__ = ("app", "user", "services")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ...) -> None: ...

class ExportItem(_message.Message):
    __slots__ = ("service", "kind", "json", "data")
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    JSON_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    service: _record_pb2.Service
    kind: str
    json: str
    data: bytes
    def __init__(self, service: _Optional[_Union[_record_pb2.Service, str]] = ..., kind: _Optional[str] = ..., json: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class ImportUserRequest(_message.Message):
    __slots__ = ("start", "item", "end")
    class Start(_message.Message):
        __slots__ = ("app", "user", "services")
        APP_FIELD_NUMBER: _ClassVar[int]
        USER_FIELD_NUMBER: _ClassVar[int]
        SERVICES_FIELD_NUMBER: _ClassVar[int]
        app: str
        user: str
        services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
        def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ...) -> None: ...
    class End(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    START_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    start: ImportUserRequest.Start
    item: ExportItem
    end: ImportUserRequest.End
    def __init__(self, start: _Optional[_Union[ImportUserRequest.Start, _Mapping]] = ..., item: _Optional[_Union[ExportItem, _Mapping]] = ..., end: _Optional[_Union[ImportUserRequest.End, _Mapping]] = ...) -> None: ...

class ImportUserResponse(_message.Message):
    __slots__ = ("counts",)
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.RepeatedCompositeFieldContainer[Count]
    def __init__(self, counts: _Optional[_Iterable[_Union[Count, _Mapping]]] = ...) -> None: ...

class Count(_message.Message):
    __slots__ = ("service", "kind", "count")
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    service: _record_pb2.Service
    kind: str
    count: int
    def __init__(self, service: _Optional[_Union[_record_pb2.Service, str]] = ..., kind: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...

class EraseUserRequest(_message.Message):
    __slots__ = ("app", "user", "services", "begin_only")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    BEGIN_ONLY_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    begin_only: bool
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ..., begin_only: bool = ...) -> None: ...

class ErasureReceipt(_message.Message):
    __slots__ = ("id", "complete", "services", "counts", "provider_handles")
    ID_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_HANDLES_FIELD_NUMBER: _ClassVar[int]
    id: str
    complete: bool
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    counts: _containers.RepeatedCompositeFieldContainer[Count]
    provider_handles: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., complete: bool = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ..., counts: _Optional[_Iterable[_Union[Count, _Mapping]]] = ..., provider_handles: _Optional[_Iterable[str]] = ...) -> None: ...

class AdvanceErasureRequest(_message.Message):
    __slots__ = ("service", "app", "user", "phase", "receipt_id")
    class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        PHASE_UNSPECIFIED: _ClassVar[AdvanceErasureRequest.Phase]
        PHASE_BEGIN: _ClassVar[AdvanceErasureRequest.Phase]
        PHASE_REMOVE: _ClassVar[AdvanceErasureRequest.Phase]
        PHASE_FINISH: _ClassVar[AdvanceErasureRequest.Phase]
    PHASE_UNSPECIFIED: AdvanceErasureRequest.Phase
    PHASE_BEGIN: AdvanceErasureRequest.Phase
    PHASE_REMOVE: AdvanceErasureRequest.Phase
    PHASE_FINISH: AdvanceErasureRequest.Phase
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_ID_FIELD_NUMBER: _ClassVar[int]
    service: _record_pb2.Service
    app: str
    user: str
    phase: AdvanceErasureRequest.Phase
    receipt_id: str
    def __init__(self, service: _Optional[_Union[_record_pb2.Service, str]] = ..., app: _Optional[str] = ..., user: _Optional[str] = ..., phase: _Optional[_Union[AdvanceErasureRequest.Phase, str]] = ..., receipt_id: _Optional[str] = ...) -> None: ...

class GetUsageRequest(_message.Message):
    __slots__ = ("app", "user", "services")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ...) -> None: ...

class GetUsageResponse(_message.Message):
    __slots__ = ("usage", "services")
    USAGE_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    usage: _containers.RepeatedCompositeFieldContainer[Usage]
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    def __init__(self, usage: _Optional[_Iterable[_Union[Usage, _Mapping]]] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ...) -> None: ...

class Usage(_message.Message):
    __slots__ = ("service", "kind", "count", "bytes", "expiring", "first_expire_time", "last_expire_time")
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    EXPIRING_FIELD_NUMBER: _ClassVar[int]
    FIRST_EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    LAST_EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    service: _record_pb2.Service
    kind: str
    count: int
    bytes: int
    expiring: int
    first_expire_time: _timestamp_pb2.Timestamp
    last_expire_time: _timestamp_pb2.Timestamp
    def __init__(self, service: _Optional[_Union[_record_pb2.Service, str]] = ..., kind: _Optional[str] = ..., count: _Optional[int] = ..., bytes: _Optional[int] = ..., expiring: _Optional[int] = ..., first_expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., last_expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ("app", "user", "services", "unfinished_only", "page_size", "page_token")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_ONLY_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    unfinished_only: bool
    page_size: int
    page_token: str
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ..., unfinished_only: bool = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token", "services")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    next_page_token: str
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("id", "service", "kind", "subject", "state", "attempts", "reason", "create_time", "run_time")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATE_UNSPECIFIED: _ClassVar[Job.State]
        STATE_QUEUED: _ClassVar[Job.State]
        STATE_RUNNING: _ClassVar[Job.State]
        STATE_DONE: _ClassVar[Job.State]
        STATE_FAILED: _ClassVar[Job.State]
    STATE_UNSPECIFIED: Job.State
    STATE_QUEUED: Job.State
    STATE_RUNNING: Job.State
    STATE_DONE: Job.State
    STATE_FAILED: Job.State
    ID_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    RUN_TIME_FIELD_NUMBER: _ClassVar[int]
    id: str
    service: _record_pb2.Service
    kind: str
    subject: str
    state: Job.State
    attempts: int
    reason: str
    create_time: _timestamp_pb2.Timestamp
    run_time: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., service: _Optional[_Union[_record_pb2.Service, str]] = ..., kind: _Optional[str] = ..., subject: _Optional[str] = ..., state: _Optional[_Union[Job.State, str]] = ..., attempts: _Optional[int] = ..., reason: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., run_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListAuditRecordsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "invocation", "services", "start_time", "end_time", "newest_first", "page_size", "page_token")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    INVOCATION_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIRST_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    invocation: str
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    newest_first: bool
    page_size: int
    page_token: str
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., invocation: _Optional[str] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., newest_first: bool = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListAuditRecordsResponse(_message.Message):
    __slots__ = ("records", "next_page_token", "services")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[_record_pb2.AuditRecord]
    next_page_token: str
    services: _containers.RepeatedScalarFieldContainer[_record_pb2.Service]
    def __init__(self, records: _Optional[_Iterable[_Union[_record_pb2.AuditRecord, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., services: _Optional[_Iterable[_Union[_record_pb2.Service, str]]] = ...) -> None: ...

class RecordStepsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "steps")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    steps: _containers.RepeatedCompositeFieldContainer[ReportedStep]
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[ReportedStep, _Mapping]]] = ...) -> None: ...

class ReportedStep(_message.Message):
    __slots__ = ("kind", "invocation", "agent", "parent_agent", "names", "start_time", "duration", "failed")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[ReportedStep.Kind]
        KIND_AGENT_START: _ClassVar[ReportedStep.Kind]
        KIND_AGENT_END: _ClassVar[ReportedStep.Kind]
        KIND_TEMP_STATE_WRITE: _ClassVar[ReportedStep.Kind]
        KIND_TOOL_RUN: _ClassVar[ReportedStep.Kind]
        KIND_MODEL_CALL: _ClassVar[ReportedStep.Kind]
    KIND_UNSPECIFIED: ReportedStep.Kind
    KIND_AGENT_START: ReportedStep.Kind
    KIND_AGENT_END: ReportedStep.Kind
    KIND_TEMP_STATE_WRITE: ReportedStep.Kind
    KIND_TOOL_RUN: ReportedStep.Kind
    KIND_MODEL_CALL: ReportedStep.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    INVOCATION_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PARENT_AGENT_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    kind: ReportedStep.Kind
    invocation: str
    agent: str
    parent_agent: str
    names: _containers.RepeatedScalarFieldContainer[str]
    start_time: _timestamp_pb2.Timestamp
    duration: _duration_pb2.Duration
    failed: bool
    def __init__(self, kind: _Optional[_Union[ReportedStep.Kind, str]] = ..., invocation: _Optional[str] = ..., agent: _Optional[str] = ..., parent_agent: _Optional[str] = ..., names: _Optional[_Iterable[str]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., failed: bool = ...) -> None: ...

class RecordStepsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReleaseSessionRequest(_message.Message):
    __slots__ = ("service", "app", "user", "session", "end_time", "cascade")
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    CASCADE_FIELD_NUMBER: _ClassVar[int]
    service: _record_pb2.Service
    app: str
    user: str
    session: str
    end_time: _timestamp_pb2.Timestamp
    cascade: bool
    def __init__(self, service: _Optional[_Union[_record_pb2.Service, str]] = ..., app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., cascade: bool = ...) -> None: ...

class ReleaseSessionResponse(_message.Message):
    __slots__ = ("counts",)
    class CountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.ScalarMap[str, int]
    def __init__(self, counts: _Optional[_Mapping[str, int]] = ...) -> None: ...
