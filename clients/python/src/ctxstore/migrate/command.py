"""Copies an ADK store into ctxstore, then verifies the copy. It can be run again after an interruption."""

import argparse
import asyncio
import sys
from contextlib import AsyncExitStack

from ctxstore.migrate.compare import Report


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ctxstore-migrate", description=__doc__)
    parser.add_argument("--sessions", metavar="URI", help="ADK's session store: a SQLite file, or a database URL")
    parser.add_argument("--artifacts", metavar="DIR", help="ADK's file artifact store: a folder, or a file:// URI")
    parser.add_argument("--to", metavar="URI", help="default: CTXSTORE_URI, or the URI set for each service")
    parser.add_argument("--app", action="append", help="copy only this app; may be repeated")
    arguments = parser.parse_args()
    if not (arguments.sessions or arguments.artifacts):
        parser.error("give --sessions, --artifacts or both")
    return arguments


async def _migrate(arguments: argparse.Namespace) -> Report:
    # Imported here, so that --help is quick and a missing ADK is reported like any other failure.
    from ctxstore.adk import ArtifactService, SessionService
    from ctxstore.migrate import source
    from ctxstore.migrate.run import Migration

    async with AsyncExitStack() as stack:
        owners, file_owners = source.no_owners(), source.no_owners()
        artifacts = source.open_artifacts(arguments.artifacts, file_owners) if arguments.artifacts else None
        sessions = await source.open_sessions(arguments.sessions, owners, stack) if arguments.sessions else None
        apps = owners.keys() | file_owners.keys()
        if unknown := set(arguments.app or ()) - apps:
            raise ValueError(f"the source has no app named {min(unknown)!r}; it has {sorted(apps)}")
        for app in apps - set(arguments.app or apps):
            owners.pop(app, None)
            file_owners.pop(app, None)
        migration = Migration(
            sessions,
            artifacts,
            await stack.enter_async_context(SessionService(arguments.to, cache_bytes=0)),
            await stack.enter_async_context(ArtifactService(arguments.to)),
        )
        return await migration.run(owners, file_owners)


def main() -> None:
    try:
        report = asyncio.run(_migrate(_arguments()))
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. Run the same command again to continue.")
    except Exception as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        sys.exit(f"ctxstore-migrate: {cause}")
    for line in report.redactions:
        print(f"redacted: {line}")
    for line in report.problems:
        print(f"problem: {line}")
    counts = ", ".join(f"{kind}: {count}" for kind, count in sorted(report.checked.items()))
    if report.problems:
        sys.exit(f"The copy is NOT equal to the source. Problems: {len(report.problems)}.")
    if not counts:
        sys.exit("The source holds nothing to copy.")
    print(f"The copy equals the source{', apart from the redactions above' if report.redactions else ''} ({counts}).")
