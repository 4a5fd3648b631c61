import asyncio
import gc

import pytest

from node.concurrency.tasks import shielded
from node.wire.errors import Unavailable


@pytest.mark.parametrize(("error", "level"), [(Unavailable, "WARNING"), (KeyError, "ERROR")])
async def test_work_outlives_its_caller_and_only_our_own_failure_is_an_error(caplog, error, level):
    work = asyncio.get_running_loop().create_future()
    caller = asyncio.create_task(shielded(work))
    await asyncio.sleep(0)
    caller.cancel()
    await asyncio.wait([caller])
    work.set_exception(error("late"))
    await asyncio.sleep(0)
    del work, caller
    gc.collect()
    assert [(record.name, record.levelname) for record in caplog.records] == [
        ("node.concurrency.tasks", level)
    ]
