"""A workspace's credits are a ceiling on what its missions spend."""

from tests.support.messages import call


def test_a_task_of_many_long_replies_is_paused_within_the_credits(api, server, spec):
    def long_reply(request):
        words = "word " * (min(10_000, request.body["max_tokens"] - 100) * 3 // 5)
        return call("report_progress", percent=request.turn + 1).saying(words)

    api.scripts["worker"] = long_reply
    server.client.grant_credits(100)
    mission = server.run(**spec)
    assert (mission.pause_reason, mission.tokens_used) == ("credits", api.tokens)
    assert 50 < mission.credits <= 100 and server.client.credits().balance >= 0
