"""Saying who did something."""


def acting(actor: str, token_name: str | None, token_id: str | None) -> str:
    """A name that a token's holder merely claimed is shown with that token."""
    return actor if token_name in (None, actor) else f"{actor} via {token_name} (token {token_id})"
