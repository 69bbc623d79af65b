"""The small language of formulas. A text is parsed and translated to a Polars expression, and never run."""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NoReturn

import polars as pl

from trustguard.data.facts import identifier_spelling
from trustguard.data.personal import are_identifiers
from trustguard.errors import InputError

MAX_LENGTH, MAX_DEPTH = 500, 30
_TOKEN = re.compile(r"""`[^`]*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|[<>=!]=|\S""")
_MISTAKES = {
    "=": "Write == to compare.",
    "^": "Write ** for a power.",
    "&": "Write 'and'.",
    "|": "Write 'or'.",
    "!": "Write 'not'.",
    "#": "A formula cannot hold a comment.",
    **dict.fromkeys("`\"'", "This quote is never closed."),
}
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_OF_ONE_NUMBER: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "abs": pl.Expr.abs,
    "log": pl.Expr.log,
    "sqrt": pl.Expr.sqrt,
    "floor": pl.Expr.floor,
    "round": lambda number: number.round(mode="half_away_from_zero"),
}
_ARGUMENTS = {**dict.fromkeys((*_OF_ONE_NUMBER, "is_blank"), 1), "if": 3, "min": 0, "max": 0, "coalesce": 0}
"""How many values each function takes; 0 for two or more."""
_LITERAL_IDENTIFIER = (
    "A model's file holds no identifier, so a formula cannot name one. Use a rule to look for it."
)


class ValueType(StrEnum):
    NUMBER = "number"
    FLAG = "yes or no"
    TEXT = "text"
    IDENTIFIER = "identifier"


@dataclass(frozen=True, eq=False)
class Value:
    expression: pl.Expr
    type: ValueType


class FormulaError(InputError):
    """`span` is where the fault lies in the formula's text."""

    span = (0, 0)


def translated(text: str, look_up: Callable[[str], Value]) -> Value:
    """A number or a flag for each row. `look_up` gives a name's value, or raises an InputError."""
    return _Translator(text, look_up).whole()


class _Translator:
    def __init__(self, text: str, look_up: Callable[[str], Value]) -> None:
        self._text, self._look_up, self._depth = text, look_up, 0
        self._source = ""

    def whole(self) -> Value:
        tree = self._parsed()
        value = self._value(tree)
        if value.type not in (ValueType.NUMBER, ValueType.FLAG):
            self._fail(tree, "A formula must give a number, or yes or no.")
        if not value.expression.meta.root_names():
            self._fail(tree, "This is the same in every row. Use a column or a feature in it.")
        return value

    def _parsed(self) -> ast.expr:
        text = self._text
        if not text.strip():
            self._fail((0, 0), "The formula is empty.")
        if len(text) > MAX_LENGTH:
            self._fail((MAX_LENGTH, len(text)), f"A formula has at most {MAX_LENGTH} characters.")
        # Every token keeps its length and becomes ASCII, so that the parser's positions are the text's.
        source = [" "] * len(text)
        has_else = "else" in map(str.lower, _TOKEN.findall(text))
        for token in _TOKEN.finditer(text):
            if mistake := _MISTAKES.get(token[0]):
                self._fail(token.span(), mistake)
            source[token.start() : token.end()] = _for_the_parser(token[0], if_is_a_function=not has_else)
        self._source = "".join(source).lstrip()
        try:
            return ast.parse(self._source, mode="eval").body
        except SyntaxError as error:
            if "never closed" in error.msg or "unmatched" in error.msg:
                advice = "This bracket has no partner."
            else:
                advice = "This cannot be read. Put a name that has spaces between `backticks`."
            if not error.offset:
                self._fail((len(text.rstrip()), len(text.rstrip()) + 1), "The formula ends too soon.")
            start = self._indent + error.offset - 1
            self._fail((start, start + max(1, (error.end_offset or 0) - error.offset)), advice)
        except (RecursionError, MemoryError):
            self._fail((0, len(text)), f"A formula is at most {MAX_DEPTH} steps deep.")

    def _value(self, node: ast.expr) -> Value:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self._fail(node, f"A formula is at most {MAX_DEPTH} steps deep.")
        value = self._step(node)
        self._depth -= 1
        return value

    def _step(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant():
                return self._literal(node)
            case ast.Name():
                try:
                    return self._look_up(self._typed(node).strip("`"))
                except InputError as error:
                    self._fail(node, str(error))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _finite(_ARITHMETIC[type(sign)](self._number(left), self._number(right)))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                number = self._number(operand)
                return Value(-number if isinstance(sign, ast.USub) else number, ValueType.NUMBER)
            case ast.UnaryOp(ast.Not(), operand):
                return Value(~self._flag(operand), ValueType.FLAG)
            case ast.BoolOp(word, operands):
                joined = pl.all_horizontal if isinstance(word, ast.And) else pl.any_horizontal
                return Value(joined(list(map(self._flag, operands))), ValueType.FLAG)
            case ast.Compare(left, [sign], [right]) if not isinstance(sign, ast.Is | ast.IsNot):
                return Value(self._comparison(left, sign, right), ValueType.FLAG)
            case ast.Compare(_, [_, _, *_]):
                self._fail(node, "Compare two values at a time, as in a < b and b < c.")
            case ast.IfExp(test, then, otherwise):
                return self._choice(test, then, otherwise)
            case ast.Call(ast.Name() as function, arguments, []):
                return self._call(node, self._typed(function).lower(), arguments)
        return self._fail(
            node, f"A formula cannot do this. It has arithmetic, comparisons and {_functions()}."
        )

    def _literal(self, node: ast.Constant) -> Value:
        if isinstance(node.value, bool):
            return Value(pl.lit(node.value), ValueType.FLAG)
        if isinstance(node.value, str):
            return Value(pl.lit(self._written(node)), ValueType.TEXT)
        if not isinstance(node.value, int | float) or abs(node.value) > 1e30:
            self._fail(node, "This is no number that a formula can use. To test for a blank, use is_blank().")
        return Value(pl.lit(float(node.value), pl.Float64), ValueType.NUMBER)

    def _written(self, node: ast.Constant) -> str:
        """A literal as the text of a category, such as "ATM" or 5411."""
        typed = self._typed(node)
        text = re.sub(r"\\(.)", r"\1", typed[1:-1]) if isinstance(node.value, str) else typed
        if are_identifiers(pl.Series([text])).item():
            self._fail(node, _LITERAL_IDENTIFIER)
        return text

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> pl.Expr:
        if type(sign) in _ORDERINGS:
            return _ORDERINGS[type(sign)](self._number(left), self._number(right))
        if isinstance(sign, ast.In | ast.NotIn):
            found = self._among(left, right.elts if isinstance(right, ast.Tuple | ast.List) else [right])
        elif isinstance(left, ast.Constant) and not isinstance(right, ast.Constant):
            found = self._equal(right, left)
        else:
            found = self._equal(left, right)
        return ~found if isinstance(sign, ast.NotEq | ast.NotIn) else found

    def _equal(self, left: ast.expr, right: ast.expr) -> pl.Expr:
        if isinstance(right, ast.Constant):
            return self._among(left, [right])
        one, other = self._value(left), self._value(right)
        types = {one.type, other.type}
        if types == {ValueType.IDENTIFIER}:
            return identifier_spelling(one.expression) == identifier_spelling(other.expression)
        if types == {ValueType.TEXT}:
            return _category(one.expression) == _category(other.expression)
        return self._as_number(left, one) == self._as_number(right, other)

    def _among(self, node: ast.expr, listed: list[ast.expr]) -> pl.Expr:
        value = self._value(node)
        literals = [each for each in listed if isinstance(each, ast.Constant)]
        if len(literals) < len(listed) or not listed:
            self._fail(node, 'After "in", list plain values, as in type in ("ATM", "POS").')
        if value.type is ValueType.IDENTIFIER:
            self._fail(literals[0], _LITERAL_IDENTIFIER)
        if value.type is ValueType.TEXT:
            wanted = pl.select(_category(pl.lit(pl.Series(map(self._written, literals)))))
            return _category(value.expression).is_in(wanted.to_series().to_list())
        numbers = [pl.select(self._number(each)).item() for each in literals]
        return self._as_number(node, value).is_in(numbers)

    def _call(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> Value:
        if name not in _ARGUMENTS:
            self._fail(node, f"There is no function '{name}'. There are {_functions()}.")
        wanted = _ARGUMENTS[name]
        if len(arguments) != wanted if wanted else len(arguments) < 2:
            self._fail(node, f"{name}() takes {wanted or 'two or more'} value{'s' * (wanted != 1)}.")
        if name == "if":
            return self._choice(*arguments)
        if name == "is_blank":
            return Value(self._value(arguments[0]).expression.is_null(), ValueType.FLAG)
        if name == "coalesce":
            values, common = self._alike(arguments)
            return Value(pl.coalesce(values), common)
        numbers = list(map(self._number, arguments))
        if name in _OF_ONE_NUMBER:
            return _finite(_OF_ONE_NUMBER[name](numbers[0]))
        # Polars passes over a blank. An infinity in its place wins, and becomes a blank again.
        pick, blank = (pl.min_horizontal, -math.inf) if name == "min" else (pl.max_horizontal, math.inf)
        return _finite(pick(number.fill_null(blank) for number in numbers))

    def _choice(self, test: ast.expr, then: ast.expr, otherwise: ast.expr) -> Value:
        """`when` takes a blank test for no. Testing twice would double the work at each level."""
        position = self._flag(test).cast(pl.Int8)
        values, common = self._alike([otherwise, then])
        return Value(pl.concat_list(values).list.get(position), common)

    def _alike(self, nodes: list[ast.expr]) -> tuple[list[pl.Expr], ValueType]:
        values = list(map(self._value, nodes))
        if all(value.type is ValueType.FLAG for value in values):
            return [value.expression for value in values], ValueType.FLAG
        return list(map(self._as_number, nodes, values)), ValueType.NUMBER

    def _number(self, node: ast.expr) -> pl.Expr:
        return self._as_number(node, self._value(node))

    def _as_number(self, node: ast.expr, value: Value) -> pl.Expr:
        """Yes counts as 1, and no as 0."""
        if value.type is ValueType.IDENTIFIER:
            self._fail(node, "An identifier can only be compared with another, or tested with is_blank().")
        if value.type is ValueType.TEXT:
            self._fail(node, 'This is text, and a number is needed here. Compare text, as in type == "ATM".')
        return value.expression.cast(pl.Float64)

    def _flag(self, node: ast.expr) -> pl.Expr:
        value = self._value(node)
        if value.type is not ValueType.FLAG:
            self._fail(node, "A yes or no is needed here. Compare this with something, as in amount > 0.")
        return value.expression

    @property
    def _indent(self) -> int:
        return len(self._text) - len(self._source)

    def _span(self, node: ast.expr) -> tuple[int, int]:
        return self._indent + node.col_offset, self._indent + (node.end_col_offset or 0)

    def _typed(self, node: ast.expr) -> str:
        return self._text[slice(*self._span(node))]

    def _fail(self, place: ast.expr | tuple[int, int], message: str) -> NoReturn:
        error = FormulaError(message)
        error.span = place if isinstance(place, tuple) else self._span(place)
        raise error from None


def _for_the_parser(token: str, *, if_is_a_function: bool) -> str:
    """Names and texts are read from what was typed, so here only their shape matters."""
    word = token.lower()
    if token[0] in "\"'":
        return f'"{" " * (len(token) - 2)}"'
    if word in ("and", "or", "not", "in", "is", "else") or (word == "if" and not if_is_a_function):
        return word
    if word in ("true", "false"):
        return word.capitalize()
    if token[0] in "`_" or token[0].isalpha():
        return "_" * len(token)
    return token if re.fullmatch(r"[0-9_]+(?:e[0-9]*)?|[!-/:-@\[-^{-~]+", word) else "?" * len(token)


def _finite(number: pl.Expr) -> Value:
    """Dividing by zero, or the log of a negative number, gives a blank."""
    return Value(number.replace([math.inf, -math.inf, math.nan], None), ValueType.NUMBER)


def _category(text: pl.Expr) -> pl.Expr:
    """One spelling, whatever the case and the separators."""
    folded = text.str.normalize("NFKC").str.to_lowercase()
    return folded.str.replace_all(r"[\s_./-]+", "_").str.strip_chars("_")


def _functions() -> str:
    return ", ".join(f"{name}()" for name in sorted(_ARGUMENTS))
