"""A user's services, for remote speakers to call."""

import pytest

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
