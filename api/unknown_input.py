"""A route refuses what it would otherwise drop, so that a misplaced `workspace` never acts on the caller's own."""

import re
from collections.abc import Iterator
from typing import get_args, get_origin

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.wording import brief

_EMPTY_BODY = re.compile(rb"\s*+(\{\s*+\}|null)?\s*+")  # some clients send one with every request
_FIRST_FIELD = re.compile(rb'\s*+\{\s*+"(\w{1,100})"')


class KnownInput:
    """What a route takes, as its function's signature says."""

    def __init__(self, route: APIRoute) -> None:
        self._is_list = dict(_query_parameters(route.dependant))
        self._body_model = route.body_field.field_info.annotation if route.body_field else None
        self._hint = f"the query takes {', '.join(self._is_list) or 'no parameters'}"

    def check_query(self, http: Request) -> None:
        seen = set()
        for name, _ in http.query_params.multi_items():
            if name not in self._is_list:
                is_of_the_body = name in getattr(self._body_model, "model_fields", ())
                hint = "put it in the body" if is_of_the_body else self._hint
                raise Invalid(f"{brief(name, 100)}: unknown query parameter; {hint}")
            if name in seen and not self._is_list[name]:
                raise Invalid(f"{name}: give this query parameter only once")
            seen.add(name)

    async def check_body(self, http: Request) -> None:
        """A route that has a body refuses unknown fields by its model."""
        if self._body_model is None and not _EMPTY_BODY.fullmatch(body := await http.body()):
            field = _FIRST_FIELD.match(body)
            raise Invalid(f"{field[1].decode() if field else 'body'}: this route takes no body; {self._hint}")


def _query_parameters(dependant: Dependant) -> Iterator[tuple[str, bool]]:
    """Each one's name, and whether it is a list."""
    for field in dependant.query_params:
        annotation = field.field_info.annotation
        yield field.alias, any(get_origin(each) is list for each in (annotation, *get_args(annotation)))
    for dependency in dependant.dependencies:
        yield from _query_parameters(dependency)


async def _check_query(http: Request) -> None:
    KnownInput(http.scope["route"]).check_query(http)


# For the routes that need no token. They read no body.
ONLY_KNOWN_QUERY = (Depends(_check_query),)
