"""Session, memory and artifact services for Google's Agent Development Kit."""

try:
    import google.adk  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("ctxstore.adk needs Google's ADK: pip install 'google-adk>=2.17'") from error

from ctxstore.adk._artifacts import ArtifactService
from ctxstore.adk._memory import MemoryService
from ctxstore.adk._sessions import SessionService
from ctxstore.adk._trace import TracePlugin
from ctxstore.adk._window import Window

__all__ = ["ArtifactService", "MemoryService", "SessionService", "TracePlugin", "Window"]
