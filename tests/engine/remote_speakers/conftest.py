"""A user's services, for remote speakers to call."""

import pytest

from support.a2a_agents import RawAgent, SdkAgent
from support.remotes import GrpcService, HttpService


@pytest.fixture
async def http():
    async with HttpService() as service:
        yield service


@pytest.fixture
async def rpc():
    async with GrpcService() as service:
        yield service


@pytest.fixture(params=[HttpService, GrpcService])
async def remote(request):
    async with request.param() as service:
        yield service


@pytest.fixture(params=[True, False], ids=["streamed", "polled"])
async def agent(request):
    async with SdkAgent(streams=request.param) as agent:
        yield agent


@pytest.fixture
async def raw():
    async with RawAgent() as agent:
        yield agent
