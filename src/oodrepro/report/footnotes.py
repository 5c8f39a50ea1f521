"""Marks that tie the numbers of a table or figure to their deviations."""

from collections.abc import Iterable
from string import ascii_lowercase
from typing import NamedTuple

from oodrepro.evaluation.deviations import Deviation

TOY_NOTE = "Toy results: tiny models on toy images. They say nothing about the papers' numbers."
INDICATIVE = "*"
DAGGER = "\N{DAGGER}"
MISCOPIED = "miscopied"


class Note(NamedTuple):
    mark: str
    text: str

    def __str__(self) -> str:
        return f"[{self.mark}] {self.text}" if self.mark else self.text


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:].removesuffix(".") + "."


def _letter(index: int) -> str:
    repeats, position = divmod(index, len(ascii_lowercase))
    return ascii_lowercase[position] * (repeats + 1)


def _is_lettered(deviation: Deviation) -> bool:
    return deviation.concerns_data or deviation.kind == MISCOPIED


class Footnotes:
    """A stand-in, partial set, mixture or miscopy gets a letter. What is material gets a star."""

    def __init__(self, *, toy: bool) -> None:
        self._toy = toy
        self._marked: dict[Deviation, None] = {}
        self._letters: dict[str, str] = {}

    def _is_starred(self, deviation: Deviation) -> bool:
        return deviation.material and not self._toy

    def mark(self, deviations: Iterable[Deviation]) -> tuple[str, ...]:
        """Take note of these deviations, and return their marks."""
        # The toy note covers all else.
        kept = [found for found in deviations if found.concerns_data or not self._toy]
        self._marked |= dict.fromkeys(kept)
        texts = [found.text for found in kept if _is_lettered(found)]
        letters = {self._letters.setdefault(text, _letter(len(self._letters))) for text in texts}
        return (*sorted(letters), *[INDICATIVE] * any(map(self._is_starred, kept)))

    def notes(self, only: Iterable[Deviation] | None = None) -> list[Note]:
        """The notes of all deviations marked so far, or of some."""
        wanted = set(self._marked if only is None else only)
        marked = [found for found in self._marked if found in wanted]
        starred = list(filter(self._is_starred, marked))
        texts = dict.fromkeys(found.text for found in marked)
        notes = [Note("", TOY_NOTE)] if self._toy else []
        notes += [Note(mark, _sentence(t)) for t, mark in self._letters.items() if t in texts]
        details: dict[str, list[str]] = {}
        for found in starred:
            letter = self._letters.get(found.text)
            details.setdefault(found.kind, []).append(f"see {letter}" if letter else found.detail)
        if details:
            kinds = (_sentence(f"{kind}: {'; '.join(each)}") for kind, each in details.items())
            notes.append(Note(INDICATIVE, " ".join(["Indicative only.", *kinds])))
        told = {*self._letters, *(found.text for found in starred)}
        return notes + [Note("", _sentence(text)) for text in texts if text not in told]
