"""One migration: a pass that copies, then a pass that checks. It keeps no notes, so it can stop at any point."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import grpc
from google.adk.artifacts import BaseArtifactService
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.sessions import BaseSessionService

from ctxstore import Error
from ctxstore.adk import ArtifactService, SessionService
from ctxstore.migrate import artifacts, sessions
from ctxstore.migrate.compare import Report, place_of
from ctxstore.migrate.source import Owners

_AT_ONCE = 4
_REFUSALS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.ALREADY_EXISTS)

Task = tuple[str, Callable[[], Awaitable[None]]]
"""A place, for messages, and the work to do on it."""


@dataclass
class Migration:
    source_sessions: BaseSessionService | None
    source_artifacts: BaseArtifactService | None
    target_sessions: SessionService
    target_artifacts: ArtifactService
    report: Report = field(default_factory=Report)

    async def run(self, session_owners: Owners, file_owners: Owners) -> Report:
        checks = await self._copy_sessions(self.source_sessions, session_owners) if self.source_sessions else []
        if self.source_artifacts:
            checks += await self._copy_artifacts(self.source_artifacts, file_owners)
        await self._do("verifying", checks)
        return self.report

    async def _copy_sessions(self, source: BaseSessionService, owners: Owners) -> list[Task]:
        target = self.target_sessions

        async def copy(app: str, user: str, session: str) -> None:
            if loaded := await sessions.load(source, app, user, session):
                await sessions.copy_session(loaded, target)

        async def check(app: str, user: str, session: str) -> None:
            if loaded := await sessions.load(source, app, user, session):
                await sessions.check_session(loaded, target, self.report)

        copies: list[Task] = []
        shares: list[Task] = []
        checks: list[Task] = []
        for app, users in owners.items():
            app_state = {}
            for listed in (await source.list_sessions(app_name=app)).sessions:
                key = (app, listed.user_id, listed.id)
                app_state = sessions.app_state(listed)
                copies.append((place_of(*key), partial(copy, *key)))
                checks.append((place_of(*key), partial(check, *key)))
            shares.append((place_of(app), partial(sessions.set_shared, target, app, "", app_state)))
            for user in users:
                place = place_of(app, user)
                shares.append((place, partial(sessions.copy_user_state, source, target, app, user)))
                checks.append((place, partial(sessions.check_user_state, source, target, app, user, self.report)))
        await self._do("copying sessions", copies)
        # After the sessions, whose events have replayed old shared values in no particular order.
        await self._do("copying shared state", shares)
        return checks

    async def _copy_artifacts(self, source: BaseArtifactService, owners: Owners) -> list[Task]:
        target = self.target_artifacts
        files = [
            file
            for app, users in owners.items()
            for user, ids in users.items()
            for session in (None, *sorted(ids))
            for file in await artifacts.files(source, app, user, session)
        ]
        copy, check = partial(artifacts.copy, source, target), partial(artifacts.check, source, target, self.report)
        await self._do("copying artifacts", [(artifacts.place(file), partial(copy, file)) for file in files])
        return [(artifacts.place(file), partial(check, file)) for file in files]

    async def _do(self, title: str, tasks: Sequence[Task]) -> None:
        """Something that is refused is reported and passed over. Any other failure would hit the rest too."""
        waiting, progress = iter(tasks), _Progress(title, len(tasks))

        async def work() -> None:
            for place, task in waiting:
                try:
                    await task()
                except (Error, ValueError, AlreadyExistsError) as error:
                    if isinstance(error, Error) and error.code not in _REFUSALS:
                        raise
                    self.report.problems.append(f"{place}: {str(error).splitlines()[0]}")
                progress.advance()

        async with asyncio.TaskGroup() as group:
            for _ in range(_AT_ONCE):
                group.create_task(work())


class _Progress:
    def __init__(self, title: str, total: int) -> None:
        self._title, self._total, self._done, self._due = title, total, 0, 0.0

    def advance(self) -> None:
        self._done += 1
        finished, terminal = self._done == self._total, sys.stderr.isatty()
        if finished or time.monotonic() >= self._due:
            end = "\r" if terminal and not finished else "\n"
            print(f"{self._title}: {self._done} of {self._total}", end=end, file=sys.stderr, flush=True)
            self._due = time.monotonic() + (0.1 if terminal else 5)
