"""Where a service is and how to prove who is calling, from arguments or else from the environment."""

import inspect
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypedDict
from urllib.parse import urlsplit

DEFAULT_PORT = 7410
DEFAULT_URI = f"ctxstore://127.0.0.1:{DEFAULT_PORT}"
DEFAULT_TIMEOUT = 30.0


class Options(TypedDict, total=False):
    token: str | Callable[[], str | Awaitable[str]]
    """An API key or JWT. A function is called before every attempt, so it should keep its token until that expires."""
    token_file: str | os.PathLike[str]
    """Read before every attempt, so the token can be replaced."""
    ca_file: str | os.PathLike[str]
    client_cert_file: str | os.PathLike[str]
    client_key_file: str | os.PathLike[str]
    timeout: float
    """Seconds for one call, its retries included."""


def service_uri(service: str, given: str | None) -> str:
    return given or _variable(f"{service}_uri") or _variable("uri") or DEFAULT_URI


def _variable(name: str) -> str | None:
    return os.environ.get(f"CTXSTORE_{name.upper()}", "").strip() or None


def _path(options: Options, name: str) -> Path | None:
    value = options.get(name) or _variable(name)
    return Path(value) if isinstance(value, str | os.PathLike) else None


class Settings:
    def __init__(self, uri: str, options: Options) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        parts = urlsplit(uri.strip())
        extras = "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme not in ("ctxstore", "ctxstores") or not parts.hostname or extras:
            # The URI is not quoted, since a mistaken one may hold a password.
            raise ValueError("a ctxstore URI is ctxstore://host:port, or ctxstores://host:port for TLS")
        self.address = parts.netloc if parts.port else f"{parts.netloc}:{DEFAULT_PORT}"
        self.tls = parts.scheme == "ctxstores"
        self.timeout = options.get("timeout", DEFAULT_TIMEOUT)
        if not self.timeout > 0:
            raise ValueError("timeout must be a positive number of seconds")

        self._token = options.get("token") or (None if options.get("token_file") else _variable("token"))
        self._token_file = _path(options, "token_file")
        self._tls_files = [_path(options, name) for name in ("ca_file", "client_key_file", "client_cert_file")]
        if self.tls and bool(self._tls_files[1]) != bool(self._tls_files[2]):
            raise ValueError("mutual TLS needs both a client certificate and its key")
        if not self.tls and options.keys() & {"ca_file", "client_cert_file", "client_key_file"}:
            raise ValueError("certificates were given, but the URI is not ctxstores://")

    async def token(self) -> str:
        if callable(self._token):
            token = self._token()
            return (await token if inspect.isawaitable(token) else token).strip()
        return (self._token or (self._token_file.read_text("utf-8-sig") if self._token_file else "")).strip()

    def certificates(self) -> tuple[bytes | None, ...]:
        """The roots, the client's key and the client's certificate, as they are on disk now."""
        return tuple(path.read_bytes() if path and self.tls else None for path in self._tls_files)
