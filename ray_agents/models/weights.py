"""Find a local model's GGUF file. The first time, that may mean a download and a conversion."""

import json
import mmap
import os
import re
import struct
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote

import platformdirs

from ray_agents.core.errors import UsageError

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_PREFERRED = ("q4_k_m", "q8_0", "q5_k_m", "q4_0", "")  # among a repository's quantisations
_LONGEST_HEADER = 64 * 2**20  # bytes of a GGUF file
_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def cache_folder() -> Path:
    """Apart from the user's runs, because all of it can be fetched again."""
    return platformdirs.user_cache_path("ray-agents") / "models-v1"


def gguf_file(name: str) -> Path:
    """`name` is `local`, `local/PATH.gguf`, `local/OWNER/REPO` or `local/OWNER/REPO:QUANTISATION`."""
    source = name.partition("/")[2] or DEFAULT
    if source.lower().endswith(".gguf"):
        if not (file := ready_file(name)):
            raise UsageError(
                f"There is no model file at {Path(source).expanduser().resolve()}. "
                "An absolute path is written local//PATH."
            )
        return file
    folder = _folder(source)
    if not (path := _cached(folder)):
        from filelock import FileLock

        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                path = _cached(folder) or _fetch(source, folder)
        except OSError as error:
            raise _unavailable(source, error) from None
    return path


def ready_file(name: str) -> Path | None:
    """The model's file, if it needs no download."""
    source = name.partition("/")[2] or DEFAULT
    if not source.lower().endswith(".gguf"):
        return _cached(_folder(source))
    file = Path(source).expanduser().resolve()
    return file if file.is_file() else None


def chat_template(name: str) -> str:
    """The model's own chat template. Before its weights are here, only that is fetched."""
    if file := ready_file(name):
        return template_in(file)
    source = name.partition("/")[2] or DEFAULT
    return "" if source.lower().endswith(".gguf") else _template_on_hub(source)


@cache  # asked for each of a level's models, and for each run
def _template_on_hub(source: str) -> str:
    repo = source.partition(":")[0]
    _say(f"Looking up the model {repo} on Hugging Face.")
    files, template = _listing(repo)
    if any(file.endswith(".gguf") for file in files):
        return template if template is not None else template_in(gguf_file(f"local/{source}"))
    if "chat_template.jinja" in files:
        return _download(repo, ["chat_template.jinja"]).read_text(encoding="utf-8")
    if "tokenizer_config.json" in files:
        return str(json.loads(_download(repo, ["tokenizer_config.json"]).read_bytes()).get("chat_template"))
    return ""


def template_in(file: Path) -> str:
    """Found by its key, since the gguf library takes seconds to read the vocabulary that comes before it."""
    key = b"tokenizer.chat_template"
    heading = struct.pack(f"<Q{len(key)}sI", len(key), key, 8)  # 8 is the type of a string
    with (
        suppress(OSError, ValueError, struct.error),
        file.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        if (start := data.find(heading, 0, _LONGEST_HEADER)) >= 0:
            (size,) = struct.unpack_from("<Q", data, start := start + len(heading))
            return data[start + 8 : start + 8 + min(size, 2**20)].decode(errors="replace")
    return ""


def _folder(source: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?", source):
        raise UsageError(f"Unknown model 'local/{source}': write local, local/OWNER/REPO or local/PATH.gguf.")
    return cache_folder() / quote(source.replace("/", "--"))


def _cached(folder: Path) -> Path | None:
    """A converted model lies in the folder. A downloaded one stays in the hub's cache, and is pointed to."""
    pointer = folder / "path"
    path = Path(os.fsdecode(pointer.read_bytes())) if pointer.exists() else folder / "model.gguf"
    return path if path.is_file() else None


def _fetch(source: str, folder: Path) -> Path:
    repo, _, wanted = source.partition(":")
    _say(f"Downloading the model {repo} from Hugging Face. This happens once.")
    files, partial = _listing(repo)[0], folder / "partial"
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


def _listing(repo: str) -> tuple[list[str], str | None]:
    """The repository's files, and the chat template of its GGUF files if the hub tells it."""
    import huggingface_hub

    try:
        info = huggingface_hub.model_info(repo, timeout=30)
        return [file.rfilename for file in info.siblings or ()], (info.gguf or {}).get("chat_template")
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
