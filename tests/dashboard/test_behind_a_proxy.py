"""The dashboard under a reverse proxy's path prefix."""

from playwright.sync_api import expect

from tests.dashboard import scenes
from tests.dashboard.using import heading
from tests.support.prefix_proxy import under_a_prefix


def test_it_loads_and_goes_live_without_leaving_the_prefix(server, browser):
    mission, answers = scenes.batch(server, "Tidy up"), []
    with under_a_prefix(server.url) as url, browser.new_context() as context:
        page = context.new_page()
        page.on("response", answers.append)
        page.goto(f"{url}/dashboard#token={server.token}&mission={mission.id}")
        expect(heading(page)).to_have_text("Tidy up")
        expect(page.get_by_role("status")).to_have_text("Live")
        assert [each.url for each in answers if each.status >= 400 or not each.url.startswith(url)] == []
