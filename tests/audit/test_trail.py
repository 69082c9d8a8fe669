"""What an auditor sees of copies that were taken, and of changes to the workspace."""

from tests.support.ports import free_port
from tests.support.servers import refusal


def test_an_auditor_sees_who_took_copies_and_changed_endpoints_and_no_secret(server):
    address = f"127.0.0.1:{free_port()}"
    dana, auditor = server.connect(server.token, on_behalf_of="dana"), server.client_with("auditor")
    mission = server.run(goal="Write", tasks=[{"key": "write", "run": "echo hello > out.txt"}])

    list(dana.export(mission.id)), list(dana.checkpoint())
    for route in ("diff", "files/out.txt", "files/absent.txt"):
        dana.http.get(f"/missions/{mission.id}/{route}")
    for _ in range(2):  # a retry is no second change
        webhook = dana.add_webhook(f"http://{address}/hush?token=hush", allow_private=True, key="once")
    dana.save_channel("team", f"json://hush@{address}")
    dana.retry_channel("team")
    dana.remove_channel("team")
    dana.remove_webhook(webhook.id)
    assert refusal(dana.remove_webhook, webhook.id).status == 404
    dana.send("PUT", "/workspaces/default", {"limits": {"slots": 3}})

    seen = list(auditor.search(actor="dana"))
    assert [(event.name, event.data.get("name") or event.data.get("host")) for event in seen] == [
        ("MissionExported", None),
        ("CheckpointTaken", None),
        ("FileDownloaded", f"{mission.id}.diff"),
        ("FileDownloaded", "out.txt"),
        ("WebhookAdded", "127.0.0.1"),
        ("ChannelSaved", "team"),
        ("DeliveriesRetried", "team"),
        ("ChannelRemoved", "team"),
        ("WebhookRemoved", None),
        ("WorkspaceConfigured", None),
    ]
    assert "hush" not in repr(seen) and {event.tokenname for event in seen} == {"admin"}
    assert server.client.mission(mission.id).version == mission.version
    assert list(server.client_with("auditor", "acme").search(actor="dana")) == []
