"""The token, other people's text, and accessibility."""

import httpx2
from playwright.sync_api import expect

from tests.dashboard import scenes
from tests.dashboard.audit import Audit
from tests.dashboard.using import button, form, go, heading

MARKUP = "<b id=planted>bold</b><script>document.title='ran'</script>"
ASK_THE_OTHER_TABS = """() => new Promise((resolve) => {
  const channel = Object.assign(new BroadcastChannel("missionlog.token/"), { onmessage: () => setTimeout(resolve) });
  channel.postMessage({ wanted: true });
})"""


def test_the_files_carry_a_strict_policy_and_shadow_no_problem_document(server):
    for path in ("/", "/dashboard/main.js", "/dashboard/icon.svg"):
        policy = httpx2.get(server.url + path).raise_for_status().headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    for method, path in (("GET", "/v1/absent"), ("POST", "/v1/absent"), ("GET", "/dashboard/absent.js")):
        answer = httpx2.request(method, server.url + path)
        assert (answer.status_code, answer.headers["Content-Type"]) == (404, "application/problem+json")


def test_the_token_leaves_the_address_and_travels_only_in_a_header(server, visit):
    mission = scenes.batch(server, "Tidy up")
    made, other = server.client.make_token("operator"), server.client.make_token("auditor")
    page = visit(mission, token=made.token, expected=["status of 401"])
    expect(heading(page)).to_have_text("Tidy up")
    assert made.token not in page.url and mission.id in page.url

    tab, addresses = page.context.new_page(), []
    tab.on("request", lambda request: addresses.append(request.url))
    tab.goto(page.url)
    expect(tab.get_by_role("status")).to_have_text("Live")
    assert all(address.startswith(server.url) and made.token not in address for address in addresses)
    assert made.token not in str(page.context.storage_state())  # cookies, and storage that outlasts the tab

    server.client.revoke_token(made.id)
    expect(tab.get_by_role("alert")).to_contain_text("token")
    tab.get_by_label("Token").fill(server.token)
    button(tab, "Sign in").click()
    expect(heading(tab)).to_have_text("Tidy up")

    def reloaded_is_signed_out(one):
        one.reload()
        # The other tabs answer in order, so any offer to this one has come by the time that this answer does.
        one.evaluate(ASK_THE_OTHER_TABS)
        expect(button(one, "Sign in")).to_be_visible()
        assert "token" not in one.evaluate(
            "Object.keys(sessionStorage).filter((key) => !/signed out/.test(key)).join()"
        )

    second, third = page.context.new_page(), page.context.new_page()
    for each in (second, third):
        each.goto(f"{server.url}/#token={other.token}")
        expect(each.get_by_role("status")).to_have_text("Live")
    button(second, "Sign out").click()
    expect(button(third, "Sign in")).to_be_visible()
    reloaded_is_signed_out(second)  # though `tab` has the admin's token
    reloaded_is_signed_out(page)


def test_markup_from_users_and_models_stays_text(server, api, visit):
    finished = scenes.finished(server, MARKUP, MARKUP)
    server.client.say("dashboard", f"/goal {MARKUP}")
    places = {
        f"mission={finished.id}": ".callout",
        f"mission={finished.id}&tab=feed": ".feed",
        f"mission={scenes.worked_by_model(server, api, MARKUP).id}&tab=transcript": ".transcript",
        f"mission={scenes.with_rubric_proposal(server, new=MARKUP).id}": ".difference",
        f"mission={scenes.awaiting_approval(server, MARKUP).id}": "pre",
        f"mission={scenes.batch(server, tasks=[scenes.task('a', MARKUP)]).id}": ".node",
        "page=chat": ".message.user",
        "page=center": ".center-main",
    }
    page = visit()
    for place, holder in places.items():
        go(page, place)
        expect(page.locator(holder).first).to_contain_text(MARKUP)
        assert page.locator("#planted").count() == 0, place


def test_axe_finds_nothing_serious_and_each_page_fits_a_phone(server, api, visit):
    busy, worked = scenes.in_third_iteration(server), scenes.worked_by_model(server, api)
    scenes.awaiting_approval(server)
    places = {
        f"mission={busy.id}": ".node",
        f"mission={busy.id}&tab=progress&at={server.client.mission(busy.id).version}": ".dot",
        f"mission={scenes.stalled(server).id}&tab=feed": ".warning",
        f"mission={scenes.with_rubric_proposal(server).id}": ".difference",
        f"mission={scenes.proposed(server).id}": ".violet.callout",
        f"mission={worked.id}&task=notes": ".fold",
        "page=center": ".bars",
        "view=active": ".row",
    }
    page = visit()
    audit = Audit(page)
    for place, shown in places.items():
        go(page, place)
        expect(page.locator(shown).first).to_be_visible()
        audit(place)
    button(page, "New mission").click()
    audit("the form")
    button(form(page), "Close").click()
    button(page, "Sign out").click()
    audit("signing in")
