"""The marks on the numbers of a table or figure, and the notes that explain them."""

from collections.abc import Iterable
from string import ascii_lowercase
from typing import NamedTuple

from oodrepro.evaluation.deviations import Deviation
from oodrepro.papers.names import TOY_NOTE

INDICATIVE = "*"
DAGGER = "\N{DAGGER}"


class Note(NamedTuple):
    mark: str
    text: str

    def __str__(self) -> str:
        return f"[{self.mark}] {self.text}" if self.mark else self.text


def sentence(text: str) -> str:
    return text[0].upper() + text[1:].removesuffix(".") + "."


def listed(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(texts))


def star_note(doubts: Iterable[str]) -> list[Note]:
    return (
        [Note(INDICATIVE, f"Indicative only, for at least one of these reasons: {kinds}.")]
        if (kinds := listed(doubts))
        else []
    )


def letter(index: int) -> str:
    repeats, position = divmod(index, len(ascii_lowercase))
    return ascii_lowercase[position] * (repeats + 1)


class Footnotes:
    """Where no CSV holds the details: other data gets a letter, and a departure a star."""

    def __init__(self, *, toy: bool) -> None:
        self._toy = toy
        self._doubts: list[str] = []
        self._letters: dict[str, str] = {}

    def mark(self, deviations: Iterable[Deviation]) -> tuple[str, ...]:
        """Take note of these deviations, and return their marks."""
        found = list(deviations)
        texts = [each.text for each in found if each.concerns_data]
        letters = {self._letters.setdefault(text, letter(len(self._letters))) for text in texts}
        # The toy note covers all else.
        doubts = [each.kind for each in found if each.material and not self._toy]
        self._doubts += doubts
        return (*sorted(letters), *[INDICATIVE] * bool(doubts))

    def notes(self) -> list[Note]:
        lettered = (Note(mark, sentence(text)) for text, mark in self._letters.items())
        return [*[Note("", TOY_NOTE)] * self._toy, *lettered, *star_note(self._doubts)]
