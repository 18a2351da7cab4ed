"""An async client for ctxstore. The services for Google's ADK are in `ctxstore.adk`."""

from ctxstore._client import Client
from ctxstore._errors import Error
from ctxstore._link import link
from ctxstore._settings import Options
from ctxstore._values import from_value, from_values, to_value, to_values

__all__ = ["Client", "Error", "Options", "from_value", "from_values", "link", "to_value", "to_values"]
