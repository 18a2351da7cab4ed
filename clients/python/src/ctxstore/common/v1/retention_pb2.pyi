from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Ttl(_message.Message):
    __slots__ = ("duration", "since_last_use")
    DURATION_FIELD_NUMBER: _ClassVar[int]
    SINCE_LAST_USE_FIELD_NUMBER: _ClassVar[int]
    duration: _duration_pb2.Duration
    since_last_use: bool
    def __init__(self, duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., since_last_use: bool = ...) -> None: ...
