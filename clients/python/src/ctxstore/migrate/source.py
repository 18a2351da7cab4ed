"""Opens ADK's stores, and finds out who is in them, which ADK's interfaces cannot always say."""

import os
import re
import sqlite3
from collections import defaultdict
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from google.adk.artifacts import BaseArtifactService, FileArtifactService
from google.adk.sessions import BaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService

_OWNERS = "SELECT app_name, user_id FROM sessions UNION SELECT app_name, user_id FROM user_states"
# Ids may hold slashes.
_SCOPE = re.compile(r"apps/(.+?)/users/(.+?)(?:/sessions/(.+?))?/artifacts", re.DOTALL)

Owners = defaultdict[str, defaultdict[str, set[str]]]
"""Session ids by app and user."""


def no_owners() -> Owners:
    return defaultdict(lambda: defaultdict(set))


def _existing(path: str) -> Path:
    """ADK would make an empty store where a path is mistyped."""
    if not Path(path).exists():
        raise FileNotFoundError(f"there is no store at {path}")
    return Path(path)


async def open_sessions(uri: str, owners: Owners, stack: AsyncExitStack) -> BaseSessionService:
    scheme = urlsplit(uri).scheme if "://" in uri else "sqlite"
    if scheme.startswith("sqlite"):
        path = _existing(urlsplit(uri).path.removeprefix("/") if "://" in uri else uri)
    store: BaseSessionService
    if scheme == "sqlite":
        with closing(sqlite3.connect(path)) as database:
            rows: list[Any] = database.execute(_OWNERS).fetchall()
        store = SqliteSessionService(str(path))
    else:
        # Imported here, since it needs SQLAlchemy.
        from google.adk.sessions.database_session_service import DatabaseSessionService

        store = DatabaseSessionService(uri)
        stack.push_async_callback(store.close)
        async with store.db_engine.connect() as connection:
            rows = list(await connection.exec_driver_sql(_OWNERS))
    for app, user in rows:
        owners[app].setdefault(user, set())
    return store


def _raise(error: OSError) -> None:
    raise error


def open_artifacts(uri: str, owners: Owners) -> BaseArtifactService:
    if "://" in uri and not uri.startswith("file://"):
        raise ValueError("--artifacts takes a folder or a file:// URI")
    root = _existing(url2pathname(urlsplit(uri).path) if "://" in uri else uri)
    for folder, inner, _ in os.walk(root, onerror=_raise):
        if scope := _SCOPE.fullmatch(Path(folder).relative_to(root).as_posix()):
            app, user, session = scope.groups()
            owners[app][user] |= {session} if session else set()
            inner.clear()
    if not (root / "apps").is_dir() and any(root.iterdir()):
        raise ValueError(f"{root} is not an ADK artifact store: it has no folder named apps")
    return FileArtifactService(root)
