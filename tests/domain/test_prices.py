from decimal import Decimal

import pytest
from genai_prices import Usage as TheirUsage
from genai_prices import calc_price

from missionlog.app.prices import load_prices
from missionlog.commands.messages.jobs import AllowCall
from missionlog.domain.billing import credits
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.outcomes import Released, Usage
from tests.support.list_prices import claude_models
from tests.support.story import MODELS, Story

PROVIDERS = {"anthropic": "anthropic", "aws": "bedrock", "google": "vertex"}
PRICES = load_prices(None)


@pytest.mark.parametrize("read", [1_000, 89_000, 89_001, 400_000])
def test_the_list_prices_agree_with_their_source_in_every_tier(read):
    """If this fails after new pins, run `make prices`."""
    counts = {"output_tokens": 700, "cache_read_tokens": read, "cache_write_tokens": 9_000}
    for seller, model, _ in claude_models():
        name = model.id.replace("regional.", "us.")
        ours = credits.price_of(Usage(input_tokens=2_000, **counts), name, load_prices(None, PROVIDERS[seller]))
        theirs = calc_price(TheirUsage(input_tokens=11_000 + read, **counts), name, provider_id=seller)
        assert ours == theirs.total_price * 100, name


def test_searches_and_writes_that_last_an_hour_have_their_own_rates():
    usage = Usage(cache_write_tokens=1_000_000, cache_write_1h_tokens=250_000, web_searches=3)
    assert credits.price_of(usage, "claude-opus-5-5", PRICES) == 375 + 200 + 3
    with pytest.raises(ValueError, match="a part of cache_write_tokens"):
        Usage(cache_write_1h_tokens=1)


def test_a_model_is_priced_under_its_dated_name_and_an_unknown_one_not_at_all():
    assert PRICES["claude-haiku-4-5-20251001"] == PRICES["claude-haiku-4-5"]
    assert "claude-opus-5-55" not in PRICES


def test_a_worst_case_takes_the_tier_that_the_prompt_may_reach():
    price = PRICES["claude-haiku-5-5"]
    usage = Usage(cache_write_tokens=100_001, output_tokens=1_000)
    worst = PlannedCall("claude-haiku-5-5", 100_001, 1_000).worst_case(price)
    assert worst == credits.price_of(usage, "claude-haiku-5-5", PRICES) > Decimal(5)


def test_a_call_whose_job_is_lost_stays_counted_against_a_budget_of_money():
    story = Story(budget="$0.10")
    story.plan("a")
    call = PlannedCall(MODELS.default, 30_000, 2_000)  # 9.5 credits at worst

    def ask(proof):
        return story.world.commit(lambda tx: story.world.jobs.allow_call(tx, AllowCall(proof, call)))

    lost = story.claim("task")
    assert ask(lost) == call
    story.finish(lost, Released(reason="its process was killed"))
    refused = ask(again := story.claim("task"))
    story.finish(again, refused)
    assert story.status == ("paused", "budget")
