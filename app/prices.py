"""The price table: Anthropic's list prices, with the file that `MISSIONLOG_PRICES` names laid over them."""

from pathlib import Path

from missionlog.app.documents import Document
from missionlog.domain.billing.credits import Price, Prices
from missionlog.domain.shared.errors import Invalid

# US dollars for a million tokens. A cache write is one that lives five minutes, the only kind that is asked for.
LIST_PRICES = {
    "claude-opus-5-5": {"input": "4", "output": "20", "cache_read": "0.20", "cache_write": "5"},
    "claude-sonnet-5-5": {"input": "2", "output": "10", "cache_read": "0.20", "cache_write": "2.50"},
    "claude-haiku-4-5": {"input": "1", "output": "5", "cache_read": "0.10", "cache_write": "1.25"},
}


def load_prices(file: Path | None) -> Prices:
    listed = {model: Price.model_validate(price) for model, price in LIST_PRICES.items()}
    try:
        document = Document.read(str(file)) if file else None
        return listed | document.validate(dict[str, Price]) if document and document.value else listed
    except OSError as error:
        raise Invalid(f"MISSIONLOG_PRICES: cannot read {file}: {error.strerror}") from None
    except Invalid as fault:
        raise Invalid(f"MISSIONLOG_PRICES: {fault}") from None
