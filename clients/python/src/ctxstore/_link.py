"""Ties calls to the run that made them, for `ctxstore trace`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

Headers = tuple[tuple[str, str], ...]

link_headers: ContextVar[Headers] = ContextVar("ctxstore_link", default=())


def headers_for(session: str, invocation: str, agent: str) -> Headers:
    names = {"ctxstore-session": session, "ctxstore-invocation": invocation, "ctxstore-agent": agent}
    return tuple((header, quote(name, safe="")) for header, name in names.items() if name)


@contextmanager
def link(*, session: str = "", invocation: str = "", agent: str = "") -> Iterator[None]:
    """Records the calls made inside the block as part of this invocation."""
    token = link_headers.set(headers_for(session, invocation, agent))
    try:
        yield
    finally:
        link_headers.reset(token)
