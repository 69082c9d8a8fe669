"""The price table: the provider's list prices, with the file that `MISSIONLOG_PRICES` names laid over them."""

import json
import re
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path

from missionlog.domain.billing.price import Price, Prices
from missionlog.domain.shared.errors import Invalid

# `make prices` writes this from the genai-prices package, which takes too long to import at every start.
LIST_PRICES = json.loads((files("missionlog.app") / "list_prices.json").read_text())
_SELLERS = {"bedrock": "aws", "bedrock-mantle": "aws", "vertex": "google"}  # the others charge Anthropic's prices


class PriceTable(Mapping[str, Price]):
    """A listed price is also found by a model's other names, such as those with a date or a region."""

    def __init__(self, listed: dict[str, dict[str, object]], own: Prices) -> None:
        self._listed, self._own = listed, own
        self._found = dict(own)

    def __getitem__(self, model: str) -> Price:
        if model not in self._found:
            name = next((name for name, row in self._listed.items() if re.search(str(row["names"]), model)), model)
            self._found[model] = self._own.get(name) or Price.model_validate(self._listed[name]["price"])
        return self._found[model]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._listed, **self._own})

    def __len__(self) -> int:
        return len(self._listed.keys() | self._own.keys())


def load_prices(file: Path | None, provider: str = "anthropic") -> Prices:
    return PriceTable(LIST_PRICES.get(_SELLERS.get(provider, "anthropic"), {}), _prices_in(file) if file else {})


def _prices_in(file: Path) -> Prices:
    from missionlog.app.documents import Document  # here, as nothing else in a server needs YAML

    try:
        document = Document.read(str(file))
        return document.validate(dict[str, Price]) if document.value else {}
    except OSError as error:
        raise Invalid(f"MISSIONLOG_PRICES: cannot read {file}: {error.strerror}") from None
    except Invalid as fault:
        raise Invalid(f"MISSIONLOG_PRICES: {fault}") from None
