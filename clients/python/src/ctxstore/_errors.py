from collections.abc import Mapping
from typing import Self

import grpc
from google.rpc import error_details_pb2, status_pb2


class Error(Exception):
    """A failed call. Match on `reason`, such as "SESSION_NOT_FOUND"; it is empty if no service answered."""

    def __init__(
        self,
        message: str,
        code: grpc.StatusCode = grpc.StatusCode.UNKNOWN,
        reason: str = "",
        metadata: Mapping[str, str] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.metadata = dict(metadata or {})
        self.retry_after = retry_after

    @classmethod
    def of(cls, failure: grpc.aio.AioRpcError, address: str) -> Self:
        info, retry, retry_after = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo(), None
        details = failure.trailing_metadata().get("grpc-status-details-bin")
        for detail in status_pb2.Status.FromString(details).details if isinstance(details, bytes) else ():
            if not detail.Unpack(info) and detail.Unpack(retry):
                retry_after = retry.retry_delay.ToTimedelta().total_seconds()
        cause = info.reason or f"{failure.code().name} from ctxstore at {address}"
        return cls(f"{cause}: {failure.details()}", failure.code(), info.reason, info.metadata, retry_after)
