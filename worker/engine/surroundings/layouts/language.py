"""Text and speech."""

from __future__ import annotations

import itertools
import json
import re
import string
from typing import Any

from worker.engine.surroundings.layouts.kit import Layout, lines, listing
from worker.stand_ins import WORDS, Data
from worker.trace import Trace

SPEECH_LINE = "LJ{name}|{words}.|{words}."  # pandas would read a bare name as a number

_ENTITIES = ("PER", "LOC")


def _stories(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """bAbI. A script may list the folder, and pick a task by its number."""
    line = "1 Mary went to the {label}.\n2 John took the {token}.\n3 Where is Mary? \t{label}\t1"
    folder = f"{found['folder']}/" if found["folder"] else ""
    tasks = [found["task"]] if found["task"] else [f"{folder}qa{at}_task" for at in range(1, 21)]
    paths = (f"{root}{task}_{split}.txt" for task in tasks for split in ("train", "valid", "test"))
    return [listing(path, line, labels=("garden", "office")) for path in paths]


def _questions(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """SQuAD as published, or as DrQA and the readers built on it keep it: tokenised, a question to a line."""
    passage = ["the", "answer", "is", "{label}", "said", "the", "other", "one"]
    alike: dict[str, Any] = {"labels": ("north", "south")}
    if not found["tokens"]:
        answer = {"text": "{label}", "answer_start": len("the answer is ")}
        question = {
            "id": "q{index}",
            "question": "whereabouts {sentence}?",
            "answers": [answer],
            "is_impossible": False,
        }
        article = {
            "title": "{word}",
            "paragraphs": [{"context": " ".join(passage) + " {sentence}.", "qas": [question]}],
        }
        layout = json.dumps({"version": "1.1", "data": [article, "..."]})
        return [Data(path=root + found[0], kind="records", layout=layout, **alike)]
    asked, starts = ["what", "is", "{token}"], [0, 4, 11, 14, 20, 25, 29, 35, 39]
    record: dict[str, Any] = {"id": "q{index}", "answers": [[3, 3]]}
    record["offsets"] = [[start, end - 1] for start, end in itertools.pairwise(starts)]
    for name, prefixes, words in (("question", ["q"], asked), ("document", ["", "c"], passage)):
        record |= {name: words, f"{name}_char": words}
        for prefix in prefixes:
            record |= {f"{prefix}lemma": words, f"{prefix}pos": ["NN"] * len(words), f"{prefix}ner": ["O"] * len(words)}
    return [listing(root + found[0], json.dumps(record), **alike)]


def _inferences(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """SNLI and MultiNLI, which have the same first columns."""
    record = {"gold_label": "{label}"}
    for form, text in (("_binary_parse", "( {sentence} )"), ("_parse", "(ROOT {sentence})"), ("", "{sentence}")):
        record |= {f"sentence{number}{form}": text for number in (1, 2)}
    record |= {"captionID": "{index}", "pairID": "{index}"}
    classes: dict[str, Any] = {"labels": ("entailment", "neutral", "contradiction"), "classes": 3}
    if found[0].endswith(".jsonl"):
        return [listing(root + found[0], json.dumps(record), **classes)]
    return [listing(root + found[0], "\t".join(record.values()), header="\t".join(record), **classes)]


def _chats(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """Persona-Chat. Each persona has several dialogues, and a reply is the last of its candidates."""
    persona = ["your persona: i like {label}.", "your persona: i am number {group}."]
    turn = "{sentence}\ti like {label} ." + ("" if "no_cands" in found[0] else "\t\t{sentence}|i like {label} .")
    line = "\n".join(f"{at} {text}" for at, text in enumerate([*persona, turn, turn], start=1))
    paths = (f"{root}{split}{found['kind']}" for split in ("train", "valid", "test"))
    return [listing(path, line, labels=("dogs", "music")) for path in paths]


def _parallel_corpus(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """As fairseq prepares one."""
    names = itertools.product(("train", "valid"), (found["source"], found["target"]), ("idx", "bin"))
    pair = f"{found['source']}-{found['target']}"
    return [Data(path=f"{root}{split}.{pair}.{side}.{suffix}", kind="public") for split, side, suffix in names]


def _reviews(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """IMDB: a file for each review."""
    alike: dict[str, Any] = {"labels": ("neg", "pos"), "name": "{index}_{rating}"}
    return [listing(f"{root}aclImdb/{split}/*/*.txt", "{sentence} .", **alike) for split in ("train", "test")]


def _newsgroups(root: str, *_: object) -> list[Data]:
    return [listing(f"{root}20news-bydate-{split}/*/*.txt", "{sentence}") for split in ("train", "test")]


def _speech(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    top = f"{root}{found['set']}"
    sounds = Data(path=f"{top}/wavs/*.wav", kind="audio", rate=22_050, name="LJ{name}")
    return [listing(f"{top}/metadata.csv", SPEECH_LINE), sounds]


def _audiobooks(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """LibriSpeech: a folder for each speaker and chapter, with the transcripts of its sounds."""
    alike: dict[str, Any] = {"labels": ("NORTH", "SOUTH"), "count": 16}
    data = []
    for speaker in range(1, 9):
        folder, name = f"{root}{found['part']}/{speaker}/1", f"{speaker}-1-{{index:04}}"
        data.append(Data(path=f"{folder}/*.flac", kind="audio", name=name, **alike))
        data.append(listing(f"{folder}/{speaker}-1.trans.txt", f"{name} THEY WENT {{label}}", **alike))
    return data


def _listed_sounds(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """Kaldi's lists. All in one folder name the same sounds, so that a mixture and its sources are equally long."""
    sounds = Data(path=f"{root}sounds/*.wav", kind="audio")
    return [listing(root + found[0], f"u{{name}} {root}sounds/{{name}}.wav"), sounds]


def _spoken_words(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """Speech Commands: a second for each word, and longer noises to mix in."""
    top, words = root + found["set"], ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go", "bed")
    alike: dict[str, Any] = {"labels": words, "classes": len(words)}
    sounds = Data(path=f"{top}/*/*.wav", kind="audio", shape=(16_000,), count=264, name="{name}_nohash_0", **alike)
    held_out = (
        listing(f"{top}/{split}_list.txt", f"{{label}}/0000{at}_nohash_0.wav", count=len(words), **alike)
        for at, split in enumerate(("validation", "testing"))
    )
    return [sounds, Data(path=f"{top}/_background_noise_/*.wav", kind="audio", count=2), *held_out]


def _word_vectors(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    width = int(size[1]) if (size := re.search(r"(?<!\d)([1-9]\d{1,2})d", found[0])) else 300
    marks = "unk {vector}" + ("\n<s> {vector}\n</s> {vector}" if "840B" in found[0] else "")
    header = f"{2 * WORDS} {width}" if not found[0].startswith("glove") else marks
    line = "{word} {vector}\n{rare} {vector}"
    if "char" in found[0]:
        header = "\n".join(f"{letter} {{vector}}" for letter in string.ascii_lowercase)
    return [listing(root + found[0], line, count=WORDS, shape=(width,), separator=" ", header=header)]


def _tagged_sentences(columns: str) -> Layout:
    """Scripts count on some words being too rare for their vocabulary."""
    words = (("token", "B-{label}"), ("token", "I-{label}"), ("rare", "O"), ("token", "B-MISC"), ("token", "O"))
    return lines("".join(f"{{{word}}} {columns}{tag}\n" for word, tag in words) + "{more}\n", labels=_ENTITIES)


LAYOUTS: dict[str, Layout] = {
    r"(?P<set>LJSpeech[\w.-]*)/(metadata\.csv|wavs(/.*)?)": _speech,
    r"(?![\w.-]*(feat|cmvn|vector))[\w.-]+\.scp": _listed_sounds,
    r"(?P<set>speech_(dataset|commands[\w.]*))(/(validation|testing)_list\.txt|/[^/]*\*.*)?": _spoken_words,
    r"(train|valid|test)(?P<kind>_self_(original|revised)(_no_cands)?\.txt)": _chats,
    r"dict\.\w+\.txt": lines("{word} 100", count=WORDS),
    r"train\.(?P<source>\w+)-(?P<target>\w+)\.(?P=source)\.idx": _parallel_corpus,
    r"aclImdb/(train|test)(/.*)?": _reviews,
    r"20news-bydate-(train|test)(/.*)?": _newsgroups,
    r"trees/(train|dev|test)\.txt": lines("({label} (2 {token}) ({label} (2 {token}) (2 {token})))", classes=5),
    r"en-ud-tag[\w.]*\.txt": lines(
        "{token}\tNOUN\tNN\n{rare}\tVERB\tVB\n{token}\t{label}\tJJ\n{more}\n", labels=("ADJ", "ADV")
    ),
    r"(?P<part>(train|dev|test)-(clean|other)(-[135]\d0)?)(/.*\*.*)?": _audiobooks,
    r"(snli|multinli)_1\.0_\w+\.(jsonl|txt)": _inferences,
    r"(?P<task>qa\d+[\w-]*)_(train|valid|test)\.txt|qa\d+_?\*[^/]*"
    r"|(?P<folder>tasks_1-20\w*(-2)?/en[\w-]*|en(-valid)?-10k)(/.*\*.*)?": _stories,
    r"(train|dev)-v[12]\.[01]\.json|SQuAD-v[\d.]+-(train|dev)(\.json|(?P<tokens>-processed-\w+\.txt))": _questions,
    r"glove[\w.-]*\.txt|[\w.-]+\.vec|[\w.-]*(word2vec|w2v)[\w.-]*\.txt": _word_vectors,
    r"atis[\w.-]*w-intent\.iob": lines(
        "BOS {token} to {rare} on {token} EOS\tO B-from O B-{label} I-{label} B-day atis_{label}", labels=_ENTITIES
    ),
    r"eng\.(train|test[ab])[\w.]*|(?i:conll)[\w-]*/(train|valid|dev|test[ab]?)\.txt|[\w.-]+\.conll": _tagged_sentences(
        "NN I-NP "
    ),
    r"[\w.-]+\.(bio|iob)|(?i:ner)/(train|valid|dev|test[ab]?)\.txt": _tagged_sentences(""),
}
