"""The folder of a pretrained text model, made up: its true architecture, a small vocabulary, and no weights."""

from __future__ import annotations

import json
import re
import string
from pathlib import Path
from typing import Any

import torch

from . import synthetic

FAMILIES = ("distilbert", "roberta", "electra", "gpt2", "bart", "bert")  # a name is searched for each in turn
SETTINGS = ("config.json", "bert_config.json")

_WORDS = [synthetic.word(number) for number in range(synthetic.WORDS)]
_BERT_VOCABULARIES = {"multilingual": 119547, "chinese": 21128, "(?<!un)cased": 28996, "": 30522}
_IDEOGRAPHS = range(0x4E00, 0x4E00 + 20000)


def family_of(name: str) -> str | None:
    """None for one whose vocabulary is a SentencePiece model, or whose layers differ from its namesake's."""
    for part in name.lower().split("/")[::-1]:  # the publisher may be named after another model
        if re.search(r"xlm|albert|deberta|camembert|flaubert|hubert|mbart|mobilebert", part):
            return None
        if family := next((each for each in FAMILIES if each in part), None):
            return family
    return None


def lay_out(folder: Path, family: str, name: str) -> None:
    settings = {"model_type": family, **_architecture(family, name.lower().strip("/").rpartition("/")[2])}
    for file in SETTINGS:
        (folder / file).write_text(json.dumps(settings))
    if family in ("roberta", "gpt2", "bart"):
        _write_byte_pairs(folder, family, settings["vocab_size"])
    else:
        _write_word_pieces(folder, settings["vocab_size"])
    with open(folder / "pytorch_model.bin", "wb") as weights:
        torch.serialization.save({}, weights)


def _architecture(family: str, name: str) -> dict[str, Any]:
    if family == "gpt2":
        sizes = {"distil": (768, 6), "medium": (1024, 24), "large": (1280, 36), "xl": (1600, 48), "": (768, 12)}
        width, depth = next(size for word, size in sizes.items() if word in name)
        return {"vocab_size": 50257, "n_embd": width, "n_layer": depth, "n_head": width // 64}
    width, depth = (1024, 24) if "large" in name else (256, 12) if "electra-small" in name else (768, 12)
    depth //= 2 if "distil" in name else 1
    if family == "bart":
        half = {"layers": depth // 2, "attention_heads": width // 64, "ffn_dim": 4 * width}
        halves = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in half.items()}
        return {"vocab_size": 50265, "d_model": width, **halves}
    words = next(size for pattern, size in _BERT_VOCABULARIES.items() if re.search(pattern, name))
    if family == "distilbert":
        return {"vocab_size": words}
    others: dict[str, dict[str, float]] = {
        "roberta": {"vocab_size": 50265, "max_position_embeddings": 514, "type_vocab_size": 1, "layer_norm_eps": 1e-5},
        "electra": {"embedding_size": 128 if width == 256 else width},
    }
    return {
        "vocab_size": words,
        "hidden_size": width,
        "num_hidden_layers": depth,
        "num_attention_heads": width // 64,
        "intermediate_size": 4 * width,
        **others.get(family, {}),
    }


def _write_word_pieces(folder: Path, size: int) -> None:
    """Scripts write the special tokens' numbers out, so those are the true ones."""
    letters = string.ascii_letters + string.digits
    tokens = ["[PAD]", *(f"[unused{at}]" for at in range(99)), "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens += [*string.punctuation, *letters, *(f"##{each}" for each in letters), *_WORDS, *map(chr, _IDEOGRAPHS)]
    tokens += [f"[unused{at}]" for at in range(len(tokens), size)]
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")


def _write_byte_pairs(folder: Path, family: str, size: int) -> None:
    """Each byte is a token, written as a printable character."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    characters = [*map(chr, printable), *(chr(256 + at) for at in range(256 - len(printable)))]
    tokens = characters if family == "gpt2" else ["<s>", "<pad>", "</s>", "<unk>", *characters]
    tokens += [f"unused{at}" for at in range(len(tokens), size - 1)]
    tokens.append("<|endoftext|>" if family == "gpt2" else "<mask>")
    (folder / "vocab.json").write_text(json.dumps({token: at for at, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
