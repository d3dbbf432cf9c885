"""Find a local model's GGUF file. The first time, that may mean a download and a conversion."""

import os
import re
import sys
from pathlib import Path
from urllib.parse import quote

import platformdirs

from ray_agents.core.errors import UsageError

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_PREFERRED = ("q4_k_m", "q8_0", "q5_k_m", "q4_0", "")  # among a repository's quantisations
_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def cache_folder() -> Path:
    """Apart from the user's runs, because all of it can be fetched again."""
    return platformdirs.user_cache_path("ray-agents") / "models-v1"


def gguf_file(name: str) -> Path:
    """`name` is `local`, `local/PATH.gguf`, `local/OWNER/REPO` or `local/OWNER/REPO:QUANTISATION`."""
    source = name.partition("/")[2] or DEFAULT
    if source.lower().endswith(".gguf"):
        file = Path(source).expanduser().resolve()
        if not file.is_file():
            raise UsageError(f"There is no model file at {file}. An absolute path is written local//PATH.")
        return file
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?", source):
        raise UsageError(f"Unknown model {name!r}: write local, local/OWNER/REPO or local/PATH.gguf.")
    folder = cache_folder() / quote(source.replace("/", "--"))
    if not (path := _cached(folder)):
        from filelock import FileLock

        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                path = _cached(folder) or _fetch(source, folder)
        except OSError as error:
            raise _unavailable(source, error) from None
    return path


def _cached(folder: Path) -> Path | None:
    """A converted model lies in the folder. A downloaded one stays in the hub's cache, and is pointed to."""
    pointer = folder / "path"
    path = Path(os.fsdecode(pointer.read_bytes())) if pointer.exists() else folder / "model.gguf"
    return path if path.is_file() else None


def _fetch(source: str, folder: Path) -> Path:
    repo, _, wanted = source.partition(":")
    _say(f"Downloading the model {repo} from Hugging Face. This happens once.")
    files, partial = _listing(repo), folder / "partial"
    try:
        if chosen := _choose(files, wanted):
            path = _download(repo, chosen)
            partial.write_bytes(os.fsencode(path))
            partial.replace(folder / "path")
            return path
        weights = [file for file in files if re.fullmatch(r"model[^/]*\.safetensors", file)]
        from ray_agents.models.convert import QUANTISATIONS, check, convert

        quantisation = wanted.upper() or QUANTISATIONS[0]
        if quantisation not in QUANTISATIONS or not weights or "config.json" not in files:
            raise UsageError(
                f"{repo} has no {wanted or 'usable'} model file: name a repository with GGUF files."
            )
        snapshot = _download(repo, [file for file in _SETTINGS if file in files]).parent
        check(snapshot)  # before the gigabytes
        _download(repo, weights)
        _say(f"Converting it to {quantisation} GGUF in {folder}.")
        convert(snapshot, partial, quantisation)
        (folder / "path").unlink(missing_ok=True)
        return partial.replace(folder / "model.gguf")
    finally:
        partial.unlink(missing_ok=True)


def _choose(files: list[str], wanted: str) -> list[str]:
    """The GGUF file to run, followed by its other parts if it is split."""
    models = sorted(f for f in files if f.endswith(".gguf") and not re.search("mmproj|imatrix", f))
    for quantisation in [wanted.lower()] if wanted else _PREFERRED:
        if first := next((file for file in models if quantisation in file.lower()), None):
            stem, split = re.subn(r"\d{5}-of-\d{5}\.gguf$", "", first)
            return [file for file in models if file.startswith(stem)] if split else [first]
    return []


def _listing(repo: str) -> list[str]:
    import huggingface_hub

    try:
        return [file.rfilename for file in huggingface_hub.model_info(repo, timeout=30).siblings or ()]
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        raise _unavailable(repo, error) from None


def _download(repo: str, files: list[str]) -> Path:
    """Fetch these files, each with a progress bar, and return the first one's path."""
    import huggingface_hub

    try:
        paths = [huggingface_hub.hf_hub_download(repo, file) for file in files]
    except Exception as error:
        raise _unavailable(repo, error) from None
    return Path(paths[0])


def _unavailable(source: str, error: Exception) -> UsageError:
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return UsageError(
        f"Could not get the model {source} ({cause}). "
        "Check its name, the network and free disk space, or use local/PATH.gguf."
    )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
