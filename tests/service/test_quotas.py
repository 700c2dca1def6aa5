"""The cap on running conversations, while other starts are under way."""

import asyncio
from contextlib import suppress

import pytest

from nextspeaker import ExhaustedError
from nextspeaker_service.access.quotas import Quota
from nextspeaker_service.config.schema import TenantCaps


@pytest.mark.parametrize(
    ("most", "first_is_stored", "first_succeeds", "second_starts"),
    [
        (2, True, True, True),  # it is in the count, and still under way
        (1, False, False, True),  # it lost a race, and started nothing
        (1, False, True, False),
    ],
)
async def test_a_start_under_way_counts_once_if_it_succeeds(
    most, first_is_stored, first_succeeds, second_starts
):
    running, counted = set(), asyncio.Event()

    async def count():
        counted.set()
        return len(running)

    async def start_second():
        with suppress(ExhaustedError):
            async with quota.starting():
                running.add("second")

    quota = Quota(TenantCaps(max_running=most), count)
    async with quota.starting():
        running.update(["first"] * first_is_stored)
        counted.clear()
        second = asyncio.create_task(start_second())
        await counted.wait()
        running.update(["first"] * first_succeeds)
    await second
    assert ("second" in running) == second_starts


async def test_an_upload_counts_as_what_has_arrived_and_is_not_refused_for_its_own_size():
    quota, kib = Quota(TenantCaps(max_upload_bytes=300 * 1024), None), 1024

    async def other_call():
        quota.take_upload(100 * kib)

    for size in range(10, 300, 10):
        quota.take_upload(size * kib, earlier=(size - 10) * kib)
    await asyncio.create_task(other_call())
    await asyncio.sleep(0)
    quota.take_upload(900 * kib, earlier=290 * kib)
    with pytest.raises(ExhaustedError, match="max_upload_bytes"):
        await asyncio.create_task(other_call())
