from typing import Self

from google.adk.sessions.base_session_service import GetSessionConfig
from pydantic import ConfigDict, NonNegativeInt, PositiveInt

from ctxstore import Client
from ctxstore.adk._adapter import ENCODING
from ctxstore.adk._history import Key
from ctxstore.session.v1 import session_pb2, window_pb2


class Window(GetSessionConfig):
    """Loads only what the model needs: no rewound events, and summaries in place of the events that they cover.

    With no limit, the prompt is the same as with the whole history. Give it to `SessionService(window=...)`, or to
    `RunConfig(get_session_config=...)` for one run.
    """

    model_config = ConfigDict(extra="forbid")

    last_turns: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    step_turns: PositiveInt | None = None
    """Move the start this many turns at a time, so that a cached prompt prefix stays valid."""
    covered_turns: NonNegativeInt = 4
    """Summarised turns to load too. The model does not see them, but ADK's compaction reads `overlap_size` of them."""

    num_recent_events: None = None
    after_timestamp: None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads "true", or limits such as "last_turns:20,max_tokens:8000"."""
        return cls.model_validate({} if text == "true" else dict(item.partition(":")[::2] for item in text.split(",")))


async def read_window(client: Client, key: Key, window: Window) -> tuple[session_pb2.Session, list[str]]:
    app, user, session = key
    options = window_pb2.WindowOptions(**window.model_dump(exclude_none=True))
    replies = client.sessions.get_window.pages(app=app, user=user, session=session, options=options, encoding=ENCODING)
    pages = [page async for page in replies]
    return pages[0].session, [event.adk_json for page in pages for event in page.events]
