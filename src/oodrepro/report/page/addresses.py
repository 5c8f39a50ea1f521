"""Addresses within the page."""

from urllib.parse import urlencode

from oodrepro.core.cells import Cell


def address(place: str, **choices: str) -> str:
    chosen = {name: value for name, value in choices.items() if value}
    return f"#{place}?{urlencode(chosen, safe='/')}"


def cell_name(cell: Cell) -> str:
    return "/".join(filter(None, cell))


def cell_address(place: str, cell: Cell) -> str:
    """Opens the cell over that place of the page."""
    return address(place, cell=cell_name(cell))
