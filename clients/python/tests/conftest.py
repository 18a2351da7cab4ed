import os
import uuid

import pytest
from server import Server, environment

from ctxstore import Client
from ctxstore.adk import ArtifactService, MemoryService, SessionService


@pytest.fixture(autouse=True)
def no_settings_of_the_developer(monkeypatch):
    for name in os.environ.keys() - environment().keys():
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running


@pytest.fixture
def app():
    """Tests share one server, so each has an app of its own."""
    return f"app_{uuid.uuid4().hex}"


@pytest.fixture
async def client(server):
    async with Client(server.uri) as opened:
        yield opened


@pytest.fixture
async def sessions(server):
    async with SessionService(server.uri) as service:
        yield service


@pytest.fixture
async def other_worker(server):
    async with SessionService(server.uri) as service:
        yield service


@pytest.fixture
async def memory(server):
    async with MemoryService(server.uri) as service:
        yield service


@pytest.fixture
async def artifacts(server):
    async with ArtifactService(server.uri) as service:
        yield service
