"""What app/http.py relies on in uvicorn. Run this before raising the bound on its version."""

import asyncio
import signal
from email.utils import parsedate_to_datetime

import httpx2
import pytest
from starlette.responses import PlainTextResponse

from missionlog.app.http import serving
from missionlog.app.listening import listen, url_of
from tests.support.servers import PATIENCE_S


async def test_it_takes_no_signal_and_answers_an_open_request_before_it_closes():
    asked, may_answer = asyncio.Event(), asyncio.Event()

    async def app(scope, receive, send):
        asked.set()
        await may_answer.wait()
        await PlainTextResponse("answered")(scope, receive, send)

    listener, handler = listen("127.0.0.1", 0), signal.getsignal(signal.SIGTERM)
    url = url_of(listener)
    async with httpx2.AsyncClient() as client:
        async with serving(app, listener):
            answer = asyncio.create_task(client.get(url))
            await asyncio.wait_for(asked.wait(), PATIENCE_S)
            assert signal.getsignal(signal.SIGTERM) == handler
            asyncio.get_running_loop().call_later(0.2, may_answer.set)
        assert may_answer.is_set() and (await answer).text == "answered"
        with pytest.raises(httpx2.ConnectError):
            await client.get(url)


async def test_the_date_of_an_answer_moves_on():
    listener, dates = listen("127.0.0.1", 0), set()
    async with httpx2.AsyncClient() as client, serving(PlainTextResponse(""), listener), asyncio.timeout(PATIENCE_S):
        while len(dates) < 2:
            dates.add((await client.get(url_of(listener))).headers["date"])
            await asyncio.sleep(0.1)
    assert len(set(map(parsedate_to_datetime, dates))) == 2
