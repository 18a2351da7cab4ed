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
    KIND_BYTES: _ClassVar[Kind]
    KIND_TEXT: _ClassVar[Kind]
    KIND_TEXT_JSON: _ClassVar[Kind]
    KIND_POINTER: _ClassVar[Kind]
    KIND_TOMBSTONE: _ClassVar[Kind]

class Retention(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RETENTION_UNSPECIFIED: _ClassVar[Retention]
    RETENTION_SESSION: _ClassVar[Retention]
    RETENTION_USER_MANAGED: _ClassVar[Retention]
KIND_UNSPECIFIED: Kind
KIND_BYTES: Kind
KIND_TEXT: Kind
KIND_TEXT_JSON: Kind
KIND_POINTER: Kind
KIND_TOMBSTONE: Kind
RETENTION_UNSPECIFIED: Retention
RETENTION_SESSION: Retention
RETENTION_USER_MANAGED: Retention

class ArtifactVersion(_message.Message):
    __slots__ = ("name", "session", "version", "kind", "mime_type", "display_name", "size", "sha256", "uri", "canonical_uri", "metadata", "metadata_json", "create_time", "expire_time", "retention", "category", "sensitive")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    CANONICAL_URI_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    METADATA_JSON_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    SENSITIVE_FIELD_NUMBER: _ClassVar[int]
    name: str
    session: str
    version: int
    kind: Kind
    mime_type: str
    display_name: str
    size: int
    sha256: str
    uri: str
    canonical_uri: str
    metadata: _containers.MessageMap[str, _value_pb2.Value]
    metadata_json: str
    create_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    retention: Retention
    category: str
    sensitive: bool
    def __init__(self, name: _Optional[str] = ..., session: _Optional[str] = ..., version: _Optional[int] = ..., kind: _Optional[_Union[Kind, str]] = ..., mime_type: _Optional[str] = ..., display_name: _Optional[str] = ..., size: _Optional[int] = ..., sha256: _Optional[str] = ..., uri: _Optional[str] = ..., canonical_uri: _Optional[str] = ..., metadata: _Optional[_Mapping[str, _value_pb2.Value]] = ..., metadata_json: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., retention: _Optional[_Union[Retention, str]] = ..., category: _Optional[str] = ..., sensitive: bool = ...) -> None: ...

class SaveArtifactRequest(_message.Message):
    __slots__ = ("app", "user", "session", "name", "text", "data", "text_json", "uri", "mime_type", "display_name", "metadata", "metadata_json", "category", "sensitive", "retention", "ttl", "max_versions", "sha256", "request_id", "encoding")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TEXT_JSON_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_NAME_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    METADATA_JSON_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    SENSITIVE_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    MAX_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    name: str
    text: str
    data: bytes
    text_json: str
    uri: str
    mime_type: str
    display_name: str
    metadata: _containers.MessageMap[str, _value_pb2.Value]
    metadata_json: str
    category: str
    sensitive: bool
    retention: Retention
    ttl: _retention_pb2.Ttl
    max_versions: int
    sha256: str
    request_id: str
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., name: _Optional[str] = ..., text: _Optional[str] = ..., data: _Optional[bytes] = ..., text_json: _Optional[str] = ..., uri: _Optional[str] = ..., mime_type: _Optional[str] = ..., display_name: _Optional[str] = ..., metadata: _Optional[_Mapping[str, _value_pb2.Value]] = ..., metadata_json: _Optional[str] = ..., category: _Optional[str] = ..., sensitive: bool = ..., retention: _Optional[_Union[Retention, str]] = ..., ttl: _Optional[_Union[_retention_pb2.Ttl, _Mapping]] = ..., max_versions: _Optional[int] = ..., sha256: _Optional[str] = ..., request_id: _Optional[str] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class SaveArtifactResponse(_message.Message):
    __slots__ = ("artifact", "redacted")
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    artifact: ArtifactVersion
    redacted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, artifact: _Optional[_Union[ArtifactVersion, _Mapping]] = ..., redacted: _Optional[_Iterable[str]] = ...) -> None: ...

class UploadArtifactRequest(_message.Message):
    __slots__ = ("save", "data", "last", "sha256")
    SAVE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    save: SaveArtifactRequest
    data: bytes
    last: bool
    sha256: str
    def __init__(self, save: _Optional[_Union[SaveArtifactRequest, _Mapping]] = ..., data: _Optional[bytes] = ..., last: bool = ..., sha256: _Optional[str] = ...) -> None: ...

class LoadArtifactRequest(_message.Message):
    __slots__ = ("app", "user", "session", "name", "version", "offset", "length", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    name: str
    version: int
    offset: int
    length: int
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[int] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class LoadArtifactResponse(_message.Message):
    __slots__ = ("artifact", "text", "data", "text_json", "uri")
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TEXT_JSON_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    artifact: ArtifactVersion
    text: str
    data: bytes
    text_json: str
    uri: str
    def __init__(self, artifact: _Optional[_Union[ArtifactVersion, _Mapping]] = ..., text: _Optional[str] = ..., data: _Optional[bytes] = ..., text_json: _Optional[str] = ..., uri: _Optional[str] = ...) -> None: ...

class DownloadArtifactRequest(_message.Message):
    __slots__ = ("app", "user", "session", "name", "version", "offset", "length", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    name: str
    version: int
    offset: int
    length: int
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[int] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class DownloadArtifactResponse(_message.Message):
    __slots__ = ("artifact", "data")
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    artifact: ArtifactVersion
    data: bytes
    def __init__(self, artifact: _Optional[_Union[ArtifactVersion, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class GetArtifactVersionRequest(_message.Message):
    __slots__ = ("app", "user", "session", "name", "version", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    name: str
    version: int
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[int] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class ListArtifactsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "all_sessions", "prefix", "names_only", "page_size", "page_token", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ALL_SESSIONS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    NAMES_ONLY_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    all_sessions: bool
    prefix: str
    names_only: bool
    page_size: int
    page_token: str
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., all_sessions: bool = ..., prefix: _Optional[str] = ..., names_only: bool = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class ListArtifactsResponse(_message.Message):
    __slots__ = ("artifacts", "next_page_token")
    ARTIFACTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    artifacts: _containers.RepeatedCompositeFieldContainer[ArtifactVersion]
    next_page_token: str
    def __init__(self, artifacts: _Optional[_Iterable[_Union[ArtifactVersion, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListArtifactVersionsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "name", "names_only", "page_size", "page_token", "encoding")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NAMES_ONLY_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    name: str
    names_only: bool
    page_size: int
    page_token: str
    encoding: _event_pb2.Encoding
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., name: _Optional[str] = ..., names_only: bool = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., encoding: _Optional[_Union[_event_pb2.Encoding, str]] = ...) -> None: ...

class ListArtifactVersionsResponse(_message.Message):
    __slots__ = ("versions", "next_page_token")
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[ArtifactVersion]
    next_page_token: str
    def __init__(self, versions: _Optional[_Iterable[_Union[ArtifactVersion, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteArtifactRequest(_message.Message):
    __slots__ = ("app", "user", "session", "name", "version")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    name: str
    version: int
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class DeleteArtifactResponse(_message.Message):
    __slots__ = ("versions",)
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    versions: int
    def __init__(self, versions: _Optional[int] = ...) -> None: ...

class Point(_message.Message):
    __slots__ = ("before", "after", "time")
    class BeforeEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class AfterEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    before: _containers.ScalarMap[str, int]
    after: _containers.ScalarMap[str, int]
    time: _timestamp_pb2.Timestamp
    def __init__(self, before: _Optional[_Mapping[str, int]] = ..., after: _Optional[_Mapping[str, int]] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class RestoreArtifactsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "point", "request_id", "rewind_time")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    POINT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    REWIND_TIME_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    point: Point
    request_id: str
    rewind_time: _timestamp_pb2.Timestamp
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., point: _Optional[_Union[Point, _Mapping]] = ..., request_id: _Optional[str] = ..., rewind_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class RestoreArtifactsResponse(_message.Message):
    __slots__ = ("artifact_delta",)
    class ArtifactDeltaEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ARTIFACT_DELTA_FIELD_NUMBER: _ClassVar[int]
    artifact_delta: _containers.ScalarMap[str, int]
    def __init__(self, artifact_delta: _Optional[_Mapping[str, int]] = ...) -> None: ...

class CopyArtifactsRequest(_message.Message):
    __slots__ = ("app", "user", "session", "target_session", "point")
    APP_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TARGET_SESSION_FIELD_NUMBER: _ClassVar[int]
    POINT_FIELD_NUMBER: _ClassVar[int]
    app: str
    user: str
    session: str
    target_session: str
    point: Point
    def __init__(self, app: _Optional[str] = ..., user: _Optional[str] = ..., session: _Optional[str] = ..., target_session: _Optional[str] = ..., point: _Optional[_Union[Point, _Mapping]] = ...) -> None: ...

class CopyArtifactsResponse(_message.Message):
    __slots__ = ("artifacts", "versions")
    ARTIFACTS_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    artifacts: int
    versions: int
    def __init__(self, artifacts: _Optional[int] = ..., versions: _Optional[int] = ...) -> None: ...
