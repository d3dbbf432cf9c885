"""Whether one text bears out another, as a small local model judges it. It needs the `semantic` extra."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from ray_agents.core.errors import UsageError

LOCAL = "local"
DEFAULT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"

_predicting = threading.Lock()  # a tokenizer serves one thread at a time, and the model uses every core


class Entailment(NamedTuple):
    entails: float
    contradicts: float


def entailment_model(check_model: str, default: str = DEFAULT_MODEL) -> str | None:
    """The local model that a run's `check_model` names, if it names one."""
    kind, _, name = check_model.partition(":")
    return (name or default) if kind == LOCAL else None


def entail(model: str, pairs: Sequence[tuple[str, str]]) -> list[Entailment]:
    """The probabilities for each (premise, hypothesis). It blocks, so call it in a thread."""
    from ray_agents.models.encoders import load_encoder

    if not pairs:
        return []
    encoder = load_encoder("CrossEncoder", model)
    columns = {label.lower(): index for index, label in encoder.model.config.id2label.items()}
    if "entailment" not in columns:
        raise UsageError(f"{model} is no entailment model: its labels are {', '.join(columns)}.")
    with _predicting:
        rows = encoder.predict(list(pairs), batch_size=8, apply_softmax=True, show_progress_bar=False)
    against = columns.get("contradiction")
    return [
        Entailment(float(row[columns["entailment"]]), 0.0 if against is None else float(row[against]))
        for row in rows
    ]
