"""Small local models for embedding, reranking and entailment. They need the `semantic` extra."""

import sys
import threading
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from ray_agents.core.errors import UsageError, describe

Kind = Literal["SentenceTransformer", "CrossEncoder"]

_loaded: dict[tuple[Kind, str], Any] = {}
_loading = threading.Lock()


def require_semantic() -> None:
    if not find_spec("sentence_transformers"):
        raise UsageError("The small local models are not installed: run pip install 'ray-agents[semantic]'.")


def load_pretrained(kind: Kind, name: str) -> Any:
    """A model from a folder or from Hugging Face, loaded once per process. It blocks, for seconds."""
    require_semantic()
    with _loading:
        if (kind, name) not in _loaded:
            _loaded[kind, name] = _load(kind, name)
    return _loaded[kind, name]


def _load(kind: Kind, name: str) -> Any:
    import sentence_transformers
    import transformers

    transformers.logging.disable_progress_bar()
    # Some weights are stored in half precision, which is many times slower on a CPU.
    make = partial(getattr(sentence_transformers, kind), model_kwargs={"dtype": "float32"})
    folder = Path(name).expanduser()
    try:
        try:
            return make(str(folder) if folder.is_dir() else name, local_files_only=True)
        except OSError:
            if folder.is_dir():
                raise
            print(f"Downloading {name} from Hugging Face, once.", file=sys.stderr)
            return make(name)
    except Exception as error:
        raise UsageError(f"Cannot load the model {name}: {describe(error).splitlines()[0]}") from None
