"""The models of NLTK and spaCy are downloads, which a run may lack. Untrained ones stand in."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from typing import Any

from ..patching import wrap
from .hooks import Note, is_there, member

WORDS_IN_A_SENTENCE = 8

_SPACY_MODEL = re.compile(r"([a-z]{2})(_(core|ent)_\w+)?")
_STOP_WORDS = ("a", "an", "and", "in", "is", "of", "the", "to")


class LanguageData:
    def __init__(self, note: Note) -> None:
        self._note = note
        self._missing: set[str] = set()  # a search in vain is slow, and would come with every sentence

    def install(self, nltk: Any) -> None:
        data, corpus, tokenize, tag, stem = (
            importlib.import_module(f"nltk.{name}") for name in ("data", "corpus", "tokenize", "tag", "stem")
        )
        wrap(data, "load", self._load)
        wrap(tokenize, "sent_tokenize", self._or("sentence splitter", _sentences))
        wrap(tag, "pos_tag", self._or("tagger", _all_nouns))
        wrap(stem.WordNetLemmatizer, "lemmatize", self._or("lemmatizer", _as_it_is))
        vars(corpus)["stopwords"] = _Corpus(corpus.stopwords)
        wrap(corpus.stopwords, "words", self._or("list of stop words", lambda *_, **__: list(_STOP_WORDS)))
        nltk.sent_tokenize, nltk.pos_tag, nltk.load = tokenize.sent_tokenize, tag.pos_tag, data.load

    def install_for_spacy(self, spacy: Any) -> None:
        def load(real: Callable[..., Any], /, name: Any, *args: Any, **kwargs: Any) -> Any:
            found = _SPACY_MODEL.fullmatch(str(name))
            if not found or spacy.util.is_package(name) or is_there(name):
                return real(name, *args, **kwargs)
            self._note(f"language:{name}", f"spaCy's model {name} is not installed. Its tokenizer alone stood in.")
            (language := spacy.blank(found[1])).add_pipe("sentencizer")
            return language

        wrap(spacy, "load", load)

    def _or(self, what: str, instead: Callable[..., Any]) -> Callable[..., Any]:
        def call(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            if what not in self._missing:
                try:
                    return real(*args, **kwargs)
                except LookupError:
                    self._missing.add(what)
                    self._note(f"language:{what}", f"NLTK's {what} is not installed. An untrained one stood in.")
            return instead(*args, **kwargs)

        return call

    def _load(self, real: Callable[..., Any], /, resource_url: str, *args: Any, **kwargs: Any) -> Any:
        if "tokenizers/punkt" in str(resource_url):
            return self._or("sentence splitter", lambda *_, **__: _splitter())(real, resource_url, *args, **kwargs)
        return real(resource_url, *args, **kwargs)


class _Corpus:
    """The real one looks for its files as soon as any member is named."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def words(self, *args: Any, **kwargs: Any) -> Any:
        return self._real.words(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _splitter() -> Any:
    return member("nltk.tokenize.punkt", "PunktSentenceTokenizer")()


def _sentences(text: str, language: str = "") -> Any:
    """Made-up text has no full stops, and a model of documents needs more than one sentence."""
    words = text.split()
    if len(words) <= WORDS_IN_A_SENTENCE or not set(text).isdisjoint(".!?"):
        return _splitter().tokenize(text)
    return [" ".join(words[at : at + WORDS_IN_A_SENTENCE]) for at in range(0, len(words), WORDS_IN_A_SENTENCE)]


def _all_nouns(tokens: list[str], tagset: str | None = None, lang: str = "") -> list[tuple[str, str]]:
    return [(token, "NOUN" if tagset == "universal" else "NN") for token in tokens]


def _as_it_is(_: object, word: str, pos: str = "") -> str:
    return word
