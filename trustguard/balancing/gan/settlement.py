"""How a payment's balances follow from its amount, so that a generator learns only what is free to vary.

No network hits `amount == balance` to the cent. Each money cell therefore gets the rule that it obeys, such
as "the whole balance" or "before, less the amount", and a made-up row obeys the rules of some real one.
"""

import numpy as np
import polars as pl

from trustguard.balancing.gan.marginals import CENT, Floats, rounded, step_of
from trustguard.data.schema import BALANCES, Role, Schema
from trustguard.features.row_features import BALANCE_PAIRS

Cells = dict[str, Floats]
FREE, BLANK = "free", "blank"
_ABOVE, _BELOW = "above the amount", "below the amount"


class Settlement:
    def __init__(self, cells: Cells, schema: Schema) -> None:
        self._schema = schema
        self._roles = {schema[role]: role for role in (Role.AMOUNT, *BALANCES) if schema.name(role) in cells}
        if not schema.has(Role.AMOUNT) or len(self._roles) < 2:
            self._roles = {}
        self._steps = {name: step_of(cells[name]) for name in self._roles}

    @property
    def columns(self) -> list[str]:
        """Each comes after those that it may follow from."""
        return list(self._roles)

    def split(self, cells: Cells) -> tuple[dict[str, pl.Series], Cells]:
        """Each money cell's rule, and the numbers that the rules leave open (NaN where they leave none)."""
        rules, open_numbers = {}, {}
        for name, role in self._roles.items():
            values = cells[name]
            obeyed = {BLANK: np.isnan(values)}
            for rule, value in self._fixed(role, cells).items():
                obeyed[rule] = np.abs(values - value) < (CENT if rule in ("less", "plus") else 1e-9)
            openings = {FREE: values}
            if role is Role.BALANCE_BEFORE:
                size = self._size(cells)
                obeyed |= {_ABOVE: values > size, _BELOW: (values < size) & (size > 0)}
                openings |= {_ABOVE: (values - size).round(6), _BELOW: values / np.where(size > 0, size, 1)}
            chosen = np.select(list(obeyed.values()), list(obeyed), FREE)
            rules[name] = pl.Series(name, chosen)
            for rule, numbers in openings.items():
                if (chosen == rule).any():
                    open_numbers[_key(name, rule)] = np.where(chosen == rule, numbers, np.nan)
        return rules, open_numbers

    def joined(self, rules: pl.DataFrame, open_numbers: Cells) -> Cells:
        """The money columns that these rules and numbers stand for."""
        cells: Cells = {}
        unused = np.full(rules.height, np.nan)
        for name, role in self._roles.items():
            options = self._fixed(role, cells) | {FREE: open_numbers.get(_key(name, FREE), unused)}
            if role is Role.BALANCE_BEFORE:
                size, step = self._size(cells), self._steps[name]
                options[_ABOVE] = rounded(size + open_numbers.get(_key(name, _ABOVE), unused), step)
                options[_BELOW] = rounded(size * open_numbers.get(_key(name, _BELOW), unused), step)
            chosen = [(rules[name] == rule).to_numpy() for rule in options]
            cells[name] = np.select(chosen, list(options.values()), np.nan)
        return cells

    def _size(self, cells: Cells) -> Floats:
        return np.abs(cells[self._schema[Role.AMOUNT]])

    def _fixed(self, role: Role, cells: Cells) -> dict[str, Floats | float]:
        """The values that a cell in this role may be bound to, the most telling first."""
        if role is Role.BALANCE_BEFORE:
            return {"zero": 0.0, "the amount": self._size(cells)}
        if role not in BALANCE_PAIRS or self._schema.name(BALANCE_PAIRS[role]) not in cells:
            return {"zero": 0.0}
        before, amount = cells[self._schema[BALANCE_PAIRS[role]]], cells[self._schema[Role.AMOUNT]]
        less, plus = ((before + change).round(6) + 0.0 for change in (-amount, amount))
        return {"less": less, "plus": plus, "zero": 0.0, "unchanged": before}


def _key(name: str, rule: str) -> str:
    return f"{name}\0{rule}"
