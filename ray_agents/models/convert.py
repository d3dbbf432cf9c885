"""Turn a Llama-style safetensors model into a GGUF file. It needs numpy, but not torch."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from ray_agents.core.errors import UsageError

QUANTISATIONS = ("Q8_0", "Q4_0")
_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
# llama.cpp knows each way of splitting text by a name.
_SPLITTERS = {("Digits", "ByteLevel"): "smollm", ("ByteLevel",): "gpt-2"}


def check(folder: Path) -> str:
    """Refuse what we would convert wrongly, from the settings alone. Returns the text splitter's name."""
    config, tokenizer = _json(folder / "config.json"), _json(folder / "tokenizer.json")
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(step.get("type") for step in splitter.get("pretokenizers", [splitter]))
    plain_rope = not config.get("rope_scaling") and _rope(config).get("rope_type", "default") == "default"
    biased = config.get("attention_bias") or config.get("mlp_bias")
    kind = config.get("model_type")
    name = "smaug-bpe" if kind == "smollm3" else _SPLITTERS.get(steps)
    if kind not in _ARCHITECTURES or not plain_rope or biased or not name:
        raise UsageError(
            "Only plain Llama-style safetensors, such as SmolLM2 and SmolLM3, can be converted: "
            "name a repository that has the model as GGUF."
        )
    return name


def convert(folder: Path, target: Path, quantisation: str = "Q8_0") -> None:
    splitter, config = check(folder), _json(folder / "config.json")
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    kv_heads = config.get("num_key_value_heads", heads)
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(_rope(config).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    _add_vocabulary(writer, folder, config["vocab_size"])

    # The header lists every tensor first, so that each can then be converted and let go in turn.
    names = gguf.get_tensor_name_map(_ARCHITECTURES[config["model_type"]], layers)
    plan = []
    for source, stored in _tensors(folder):
        if name := names.get_name(source, try_suffixes=(".weight",)):
            quantised = stored.ndim == 2 and stored.shape[1] % 32 == 0
            # The vocabulary's matrices lose most from rounding, so they always keep 8 bits.
            bits = quantisation if name.startswith("blk.") else "Q8_0"
            kind = gguf.GGMLQuantizationType[bits if quantised else "F32"]
            shape = gguf.quant_shape_to_byte_shape(stored.shape, kind) if quantised else stored.shape
            dtype = np.dtype(np.uint8 if quantised else np.float32)
            size = int(np.prod(shape)) * dtype.itemsize
            writer.add_tensor_info(name, shape, dtype, size, kind if quantised else None)
            plan.append((name, stored, kind))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        while plan:
            name, stored, kind = plan.pop(0)
            weights = _floats(stored)
            if match := re.search(r"attn_([qk])\.", name):
                # Transformers rotates the two halves of a head; llama.cpp rotates neighbouring rows.
                halves = weights.reshape(heads if match[1] == "q" else kv_heads, 2, head_size // 2, -1)
                weights = halves.swapaxes(1, 2).reshape(weights.shape)
            writer.write_tensor_data(gguf.quantize(weights, kind))
    finally:
        writer.close()


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    tokens = [(f"[PAD{id}]", gguf.TokenType.UNUSED) for id in range(size)]
    for text, id in tokenizer["model"]["vocab"].items():
        tokens[id] = text, gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", ()):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)  # with the chat template


def _tensors(folder: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each tensor, mapped and unread. The safetensors library cannot hand bfloat16 to numpy."""
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(size))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] not in _STORED_AS:
                raise UsageError(f"{entry['dtype']} weights cannot be converted: name a GGUF repository.")
            start = 8 + size + entry["data_offsets"][0]
            yield name, np.memmap(path, _STORED_AS[entry["dtype"]], "r", start, tuple(entry["shape"]))


def _floats(stored: NDArray[Any]) -> NDArray[np.float32]:
    if stored.dtype == np.uint16:  # a bfloat16 is the upper half of a float32
        stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
    return np.asarray(stored, np.float32)


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_parameters") or config


def _json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
