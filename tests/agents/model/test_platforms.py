"""Each way to sign in, from the variables to the request. Every credential is made up, and every address is ours."""

import base64
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from zlib import crc32

import pytest

from missionlog.agents.providers.errors import Stop
from missionlog.agents.providers.gateway import Gateway
from missionlog.agents.providers.provider import CallLimits, CallProgress, ModelRequest
from missionlog.app.executors import model_config
from missionlog.app.settings import Settings
from missionlog.domain.mission.outcomes import Usage
from missionlog.domain.mission.spec import Profile

SECRET = "made-up-secret-0123456789"
EVENTS = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 7}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello"}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
]
AWS = {"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "AKIAMADEUP", "AWS_SECRET_ACCESS_KEY": SECRET}
MODEL = "us.anthropic.claude-opus-5-5"
PLATFORMS = {
    "a token": (
        "anthropic",
        "ANTHROPIC_BASE_URL",
        {"ANTHROPIC_AUTH_TOKEN": SECRET},
        "/v1/messages",
        f"Bearer {SECRET}",
    ),
    "Bedrock": (
        "bedrock",
        "ANTHROPIC_BEDROCK_BASE_URL",
        AWS,
        f"/model/{MODEL}/invoke-with-response-stream",
        "AKIAMADEUP",
    ),
    "Mantle": ("bedrock-mantle", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", AWS, "/v1/messages", "AKIAMADEUP"),
    "Vertex": (
        "vertex",
        "ANTHROPIC_VERTEX_BASE_URL",
        {
            "CLOUD_ML_REGION": "global",
            "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
            "ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {SECRET}",  # so Google's library is never asked
        },
        f"/projects/ours/locations/global/publishers/anthropic/models/{MODEL}:streamRawPredict",
        f"Bearer {SECRET}",
    ),
    "Foundry": ("foundry", "ANTHROPIC_FOUNDRY_BASE_URL", {"ANTHROPIC_FOUNDRY_API_KEY": SECRET}, "/v1/messages", SECRET),
}


def aws_frame(event):
    named = {b":event-type": b"chunk", b":message-type": b"event", b":content-type": b"application/json"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in named.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", crc32(frame))


def sse_frame(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


class Cloud(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, self.headers, body))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"".join(map(aws_frame if "invoke" in self.path else sse_frame, EVENTS)))

    def log_message(self, *_):
        pass


@pytest.fixture
def cloud(monkeypatch):
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "CLOUD_ML_REGION"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Cloud) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def say_hello(model=MODEL):
    gateway = await Gateway(model_config(Settings())).for_role(Profile(model=model), "worker")
    request = ModelRequest("Be brief", [{"role": "user", "content": "Hi"}])
    limits, progress = CallLimits(gateway.config.reply_tokens, 30), CallProgress(lambda: None, Usage())
    return await (await gateway.provider()).send(gateway.config, request, limits, progress)


@pytest.mark.parametrize(("provider", "address", "variables", "path", "proof"), PLATFORMS.values(), ids=PLATFORMS)
async def test_a_call_is_signed_and_sent_as_its_platform_wants(
    cloud, monkeypatch, provider, address, variables, path, proof
):
    for name, value in {"MISSIONLOG_PROVIDER": provider, address: cloud.url, **variables}.items():
        monkeypatch.setenv(name, value)
    if provider != "anthropic":
        monkeypatch.setenv("ANTHROPIC_API_KEY", "meant-for-anthropic")
    reply = await say_hello()
    [(sent_to, headers, body)] = cloud.seen
    assert (reply.content[0]["text"], reply.usage.total, sent_to) == ("Hello", 9, path)
    assert proof in str(headers) and "meant-for-anthropic" not in str(headers)
    assert headers["content-type"] == "application/json"
    assert body["max_tokens"] == (16_000 if provider == "anthropic" else 64_000)


async def test_a_saved_profile_goes_to_a_local_server_only_when_it_is_named(cloud, monkeypatch, tmp_path):
    saved = {
        "configs": {"authentication": {"type": "user_oauth"}},
        "credentials": {"type": "oauth_token", "access_token": SECRET},
    }
    for folder, content in saved.items():
        (tmp_path / folder).mkdir(mode=0o700)
        (tmp_path / folder / "default.json").write_text(json.dumps(content))
        (tmp_path / folder / "default.json").chmod(0o600)
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    assert Settings().has_model
    monkeypatch.setenv("ANTHROPIC_BASE_URL", cloud.url)
    await say_hello()
    monkeypatch.setenv("ANTHROPIC_PROFILE", "default")
    await say_hello()
    assert [SECRET in str(headers) for _, headers, _ in cloud.seen] == [False, True]


@pytest.mark.parametrize(
    ("provider", "model", "cause"),
    [("vertex", MODEL, "CLOUD_ML_REGION"), ("bedrock", "claude-opus-5-5", "MISSIONLOG_MODEL")],
)
async def test_a_cloud_that_is_half_set_up_is_named(cloud, monkeypatch, provider, model, cause):
    monkeypatch.setenv("MISSIONLOG_PROVIDER", provider)
    monkeypatch.setenv(f"ANTHROPIC_{provider.upper()}_BASE_URL", cloud.url)
    with pytest.raises(Stop) as stop:
        await say_hello(model)
    assert cause in stop.value.outcome.error and not cloud.seen
