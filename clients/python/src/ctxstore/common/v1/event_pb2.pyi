from ctxstore.common.v1 import value_pb2 as _value_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENCODING_UNSPECIFIED: _ClassVar[Encoding]
    ENCODING_ADK_PYTHON: _ClassVar[Encoding]
    ENCODING_ADK_TYPESCRIPT: _ClassVar[Encoding]
ENCODING_UNSPECIFIED: Encoding
ENCODING_ADK_PYTHON: Encoding
ENCODING_ADK_TYPESCRIPT: Encoding

class Event(_message.Message):
    __slots__ = ("sequence", "adk_json", "id", "invocation", "author", "branch", "time", "role", "parts", "partial", "state_delta", "state_deletes", "artifact_delta", "summary", "rewind_before_invocation", "provider", "long_running_call_ids", "node", "transfer_to_agent", "end_of_agent", "error_code", "error_message", "metadata")
    class StateDeltaEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    class ArtifactDeltaEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    ADK_JSON_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    INVOCATION_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    STATE_DELTA_FIELD_NUMBER: _ClassVar[int]
    STATE_DELETES_FIELD_NUMBER: _ClassVar[int]
    ARTIFACT_DELTA_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    REWIND_BEFORE_INVOCATION_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    LONG_RUNNING_CALL_IDS_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_TO_AGENT_FIELD_NUMBER: _ClassVar[int]
    END_OF_AGENT_FIELD_NUMBER: _ClassVar[int]
    ERROR_CODE_FIELD_NUMBER: _ClassVar[int]
    ERROR_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    adk_json: str
    id: str
    invocation: str
    author: str
    branch: str
    time: _timestamp_pb2.Timestamp
    role: str
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    partial: bool
    state_delta: _containers.MessageMap[str, _value_pb2.Value]
    state_deletes: _containers.RepeatedScalarFieldContainer[str]
    artifact_delta: _containers.ScalarMap[str, int]
    summary: Summary
    rewind_before_invocation: str
    provider: ProviderHandles
    long_running_call_ids: _containers.RepeatedScalarFieldContainer[str]
    node: Node
    transfer_to_agent: str
    end_of_agent: bool
    error_code: str
    error_message: str
    metadata: _containers.MessageMap[str, _value_pb2.Value]
    def __init__(self, sequence: _Optional[int] = ..., adk_json: _Optional[str] = ..., id: _Optional[str] = ..., invocation: _Optional[str] = ..., author: _Optional[str] = ..., branch: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., role: _Optional[str] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., partial: bool = ..., state_delta: _Optional[_Mapping[str, _value_pb2.Value]] = ..., state_deletes: _Optional[_Iterable[str]] = ..., artifact_delta: _Optional[_Mapping[str, int]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., rewind_before_invocation: _Optional[str] = ..., provider: _Optional[_Union[ProviderHandles, _Mapping]] = ..., long_running_call_ids: _Optional[_Iterable[str]] = ..., node: _Optional[_Union[Node, _Mapping]] = ..., transfer_to_agent: _Optional[str] = ..., end_of_agent: bool = ..., error_code: _Optional[str] = ..., error_message: _Optional[str] = ..., metadata: _Optional[_Mapping[str, _value_pb2.Value]] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("text", "tool_call", "tool_result", "inline_data", "file", "other_json", "thought", "thought_signature")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALL_FIELD_NUMBER: _ClassVar[int]
    TOOL_RESULT_FIELD_NUMBER: _ClassVar[int]
    INLINE_DATA_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    OTHER_JSON_FIELD_NUMBER: _ClassVar[int]
    THOUGHT_FIELD_NUMBER: _ClassVar[int]
    THOUGHT_SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    text: str
    tool_call: ToolCall
    tool_result: ToolResult
    inline_data: InlineData
    file: FileReference
    other_json: str
    thought: bool
    thought_signature: bytes
    def __init__(self, text: _Optional[str] = ..., tool_call: _Optional[_Union[ToolCall, _Mapping]] = ..., tool_result: _Optional[_Union[ToolResult, _Mapping]] = ..., inline_data: _Optional[_Union[InlineData, _Mapping]] = ..., file: _Optional[_Union[FileReference, _Mapping]] = ..., other_json: _Optional[str] = ..., thought: bool = ..., thought_signature: _Optional[bytes] = ...) -> None: ...

class ToolCall(_message.Message):
    __slots__ = ("id", "name", "arguments")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    arguments: _value_pb2.Value
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., arguments: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...

class ToolResult(_message.Message):
    __slots__ = ("id", "name", "result")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    result: _value_pb2.Value
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., result: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...

class InlineData(_message.Message):
    __slots__ = ("mime_type", "data", "display_name")
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_NAME_FIELD_NUMBER: _ClassVar[int]
    mime_type: str
    data: bytes
    display_name: str
    def __init__(self, mime_type: _Optional[str] = ..., data: _Optional[bytes] = ..., display_name: _Optional[str] = ...) -> None: ...

class FileReference(_message.Message):
    __slots__ = ("uri", "mime_type", "display_name")
    URI_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_NAME_FIELD_NUMBER: _ClassVar[int]
    uri: str
    mime_type: str
    display_name: str
    def __init__(self, uri: _Optional[str] = ..., mime_type: _Optional[str] = ..., display_name: _Optional[str] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("text", "start_time", "end_time", "start_sequence", "end_sequence")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    START_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    END_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    text: str
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    start_sequence: int
    end_sequence: int
    def __init__(self, text: _Optional[str] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., start_sequence: _Optional[int] = ..., end_sequence: _Optional[int] = ...) -> None: ...

class ProviderHandles(_message.Message):
    __slots__ = ("interaction_id", "environment_id", "cache")
    INTERACTION_ID_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_ID_FIELD_NUMBER: _ClassVar[int]
    CACHE_FIELD_NUMBER: _ClassVar[int]
    interaction_id: str
    environment_id: str
    cache: PromptCache
    def __init__(self, interaction_id: _Optional[str] = ..., environment_id: _Optional[str] = ..., cache: _Optional[_Union[PromptCache, _Mapping]] = ...) -> None: ...

class PromptCache(_message.Message):
    __slots__ = ("name", "fingerprint", "contents_count", "expire_time", "uses", "create_time")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    CONTENTS_COUNT_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    USES_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    name: str
    fingerprint: str
    contents_count: int
    expire_time: _timestamp_pb2.Timestamp
    uses: int
    create_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., fingerprint: _Optional[str] = ..., contents_count: _Optional[int] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., uses: _Optional[int] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Node(_message.Message):
    __slots__ = ("path", "output", "routes")
    PATH_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ROUTES_FIELD_NUMBER: _ClassVar[int]
    path: str
    output: _value_pb2.Value
    routes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, path: _Optional[str] = ..., output: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., routes: _Optional[_Iterable[str]] = ...) -> None: ...
