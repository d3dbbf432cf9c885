"""The options for searching documents: the caller's retrievers, and the models that rank."""

from collections.abc import Iterable
from typing import Any

from ray_agents.config.options import Settings
from ray_agents.core.errors import UsageError
from ray_agents.core.specs import ModelSpec, Sources
from ray_agents.models.encoders import Job, resolve_encoder


def retriever_name(given: Any) -> str:
    """One that is given as "module:object" goes by that, so that a resume can import it again."""
    return given.strip() if isinstance(given, str) else str(checked_retriever(given).name)


def checked_retriever(given: Any) -> Any:
    try:
        retriever = given() if isinstance(given, type) else given
    except TypeError as error:
        raise UsageError(f"Cannot make the retriever {given.__name__}: {error}. Give an instance.") from None
    if not (
        isinstance(getattr(retriever, "name", None), str) and callable(getattr(retriever, "search", None))
    ):
        raise UsageError(f"{given!r:.60} is no retriever. It needs a `name` and a `search`.")
    if not 0 <= getattr(retriever, "price", 0) < float("inf"):
        raise UsageError(f"The price of the retriever {retriever.name} must be 0 or more.")
    return retriever


def encoder(job: Job, settings: Settings) -> ModelSpec | None:
    name, base_url, price = (getattr(settings, f"{job}_{part}") for part in ("model", "base_url", "price"))
    if name is None or str(name).strip().lower() in ("", "none"):
        return None
    if job == "embed":
        from ray_agents.documents.vectors import require_vectors

        require_vectors()
    if str(name).strip().lower().startswith("chat/"):
        base_url = base_url or settings.base_url
    return resolve_encoder(job, str(name), base_url, price)


def encoders(sources: Sources) -> dict[Job, ModelSpec]:
    both: dict[Job, ModelSpec | None] = {"embed": sources.embed_model, "rerank": sources.rerank_model}
    return {job: model for job, model in both.items() if model}


def unpriced_encoders(sources: Sources, capped: bool) -> Iterable[str]:
    """A warning for each. Under a cap that the user has set, a `UsageError` instead."""
    for job, model in encoders(sources).items():
        if model.price is None:
            if capped:
                raise UsageError(f"A dollar cap needs a price for {model.name}. Give one with --{job}-price.")
            yield f"{model.name} has no known price, so its cost is not counted or capped. See --{job}-price."
