import random
import sys
from base64 import b64decode, b64encode
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image
from pypdf import PdfReader, PdfWriter

from missionlog.agents.roles import replay
from tests.support.messages import by_turn, call, calls, error, finish, plan, verdict
from tests.support.messages_models import CLAUDE
from tests.support.messages_web import media_in
from tests.support.parts import require


@pytest.fixture(autouse=True)
def _models(api):
    api.models = CLAUDE


def reads(*paths):
    return calls(*(call("read_file", path=path) for path in paths))


def shown(request):
    return [media["source"] for result in request.results for media in media_in(result)]


def opened(source):
    return BytesIO(b64decode(source["data"]))


def test_the_planner_the_worker_and_the_evaluator_see_an_image(api, server, spec, tmp_path):
    Image.new("RGB", (40, 30), "red").save(tmp_path / "chart.PNG", "JPEG")
    for role, then in {"planner": plan("work"), "worker": finish(), "evaluator": verdict()}.items():
        api.scripts[role] = by_turn(reads("chart.PNG"), then)
    mission = server.run(**spec | {"tasks": []})
    for role in ("planner", "worker", "evaluator"):
        [source] = shown(api.of(role)[1])
        assert Image.open(opened(source)).getpixel((5, 5))[0] > 250
    transcript = repr(list(server.client.transcript(mission.id)))
    assert "a JPEG image of 40 by 30 pixels" in transcript and source["data"] not in transcript


def test_what_the_api_would_refuse_is_made_to_fit_or_explained(api, server, spec, tmp_path):
    Image.frombytes("RGB", (9000, 400), random.Random(1).randbytes(9000 * 400 * 3)).save(tmp_path / "wide.bmp")
    Image.effect_noise((200, 200), 50).save(whole := BytesIO(), "PNG")
    (tmp_path / "half.png").write_bytes(whole.getvalue()[:9000])
    writer = PdfWriter()
    for width in range(101, 251):
        writer.add_blank_page(width, 100)
    writer.encrypt(user_password="", owner_password="no printing")
    writer.write(tmp_path / "long.pdf")
    pages = call("read_file", path="long.pdf", offset=120, limit=2)
    api.scripts["worker"] = by_turn(calls(reads("wide.bmp", "half.png"), pages), finish())
    server.run(**spec)
    told = api.of("worker")[1]
    wide, pdf = shown(told)
    assert Image.open(opened(wide)).width == 1568
    assert [page.mediabox.width for page in PdfReader(opened(pdf)).pages] == [220, 221]
    assert "half.png cannot be shown: image file is truncated" in told.last and "read on with offset=122" in told.last
    assert not api.refused and not api.of("handover")


def test_an_image_that_is_refused_all_the_same_is_withdrawn_for_good(api, server, spec, tmp_path):
    Image.new("RGB", (40, 30)).save(tmp_path / "a.png")
    script = by_turn(
        reads("a.png").thinking(), call("wait", reason="to be read back", seconds=0.01).thinking(), finish()
    )
    api.scripts["worker"] = lambda request: error(400, "Could not process image") if shown(request) else script
    assert server.run(**spec).status == "satisfied"
    assert "the provider refused to take this" in api.of("worker")[-1].text
    assert not api.refused and not api.of("handover")


def test_a_conversation_with_too_many_images_is_begun_anew(api, server, spec, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "MAX_MEDIA_PAGES", 0)
    Image.new("RGB", (40, 30)).save(tmp_path / "a.png")
    api.scripts["worker"] = [reads("a.png"), finish()]
    assert server.run(**spec).status == "satisfied"
    assert "40 by 30" in api.of("handover")[0].text and not shown(api.of("worker")[1])


def test_an_mcp_result_shows_its_images_and_pdfs(api, server, spec):
    require(None if find_spec("mcp") else "the mcp package is not installed: pip install '.[mcp]'")
    notes = {"command": sys.executable, "args": [str(Path(__file__).parents[2] / "support/messages_mcp.py")]}
    server.client.save_agent({"name": "noter", "mcp_servers": {"notes": notes}, "allow": ["*"]})
    Image.new("RGB", (40, 30)).save(image := BytesIO(), "GIF")
    Image.new("RGB", (40, 30)).save(page := BytesIO(), "PDF")
    pdf = {"uri": "file:///b.pdf", "mimeType": "application/pdf", "blob": b64encode(page.getvalue()).decode()}
    parts = [
        {"type": "image", "mimeType": "image/png", "data": b64encode(image.getvalue()).decode()},
        {"type": "resource", "resource": {"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": "bm9uZQ=="}},
        {"type": "image", "mimeType": "image/png", "data": "A"},
        {"type": "resource", "resource": pdf},
    ]
    api.scripts["worker"] = by_turn(call("notes__echo", parts=parts), finish())
    server.run(**spec | {"agent": "noter"})
    told = api.of("worker")[1]
    picture, document = map(opened, shown(told))
    assert Image.open(picture).size == (40, 30) and len(PdfReader(document).pages) == 1
    assert "attachment 2 cannot be shown" in told.last and "[image content is not shown]" in told.last


def test_a_model_that_is_not_known_to_see_is_told_so(api, server, spec, tmp_path):
    api.models = None
    server.client.save_agent({"name": "local", "model": "local", "small_model": "local"})
    Image.new("RGB", (40, 30)).save(tmp_path / "a.png")
    Image.new("RGB", (40, 30)).save(tmp_path / "a.pdf")
    api.scripts["worker"] = by_turn(reads("a.png", "a.pdf"), finish())
    server.run(**spec | {"agent": "local"})
    told = api.of("worker")[1]
    assert not shown(told) and "not known to take images" in told.last and "only their text" in told.last
