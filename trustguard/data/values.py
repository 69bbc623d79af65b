"""When two spellings of a header, a category, an identifier or a label mean the same thing."""

import re
import unicodedata
from functools import cache, lru_cache

import polars as pl

NO_CATEGORY = ("", "n/a", "#n/a", "nan", "null", "\\n")
BLANKS = (*NO_CATEGORY, "na", "n.a.", "none", "nat", "<na>", "-", "--", "–", "—", "?")
"""What people and programs write for a missing value. "NA" and "None" can be real categories."""

FRAUD_WORDS = ("fraud", "fraudulent", "confirmed_fraud", "chargeback", "scam")
_FRAUD = (*FRAUD_WORDS, "1", "1_0", "1_00", "true", "t", "yes", "y", "positive", "bad", "suspicious")
_LEGITIMATE = (
    *("0", "0_0", "0_00", "false", "f", "no", "n", "negative", "good", "ok", "l", "g"),
    *("legit", "legitimate", "genuine", "normal", "valid", "clean", "benign", "safe"),
    *("not_fraud", "non_fraud", "no_fraud", "nonfraud", "notfraud", "not_fraudulent", "non_fraudulent"),
)
UNLABELLED = (
    *(*BLANKS, "unknown", "pending", "unlabelled", "unlabeled", "undecided", "inconclusive", "tbd"),
    *("pending review", "under review", "in review", "under investigation", "investigating", "in progress"),
)
SPREADSHEET_ERROR = (
    r"(?i)^(?:#[¡¿]?\p{L}[\p{L}\p{M}/._\s]*0?\s?[!?！？]"  # #REF!, #¡VALOR!, #NOM ?, #ДЕЛ/0!
    r"|#(?:\p{L}/\p{L}|nv|yok|hiányzik|není_k_dispozici|nedostupný|getting_data|error)"  # #N/A, translated
    r"|#{3,}"  # a cell that was too narrow for its number
    r"|(?:err|fehler|errore|erro|fout|ошибка)\s?:[57]\d\d)$"  # LibreOffice
)
"""What a failed formula leaves in an export, in any language."""
_PADDING = " \t\r\n\0\u00a0\u200b\u200e\u200f\u202f\u3000\ufeff"
EXACT_IN_A_FLOAT = 2**53
FEW_CELLS = 64
"""Up to here, a loop in Python is quicker than setting up a Polars query."""
_PLAIN_ID = r"(?:[0-9A-Za-z][0-9A-Za-z_-]*[0-9]|[0-9]+(?:\.[0-9]+){3})"
_PLAIN_CATEGORY = re.compile(r"\w+(?: \w+)*", re.ASCII)


@lru_cache(maxsize=4096)
def category_key(text: str) -> str:
    """
    >>> category_key(" Cash-out") == category_key("CASH_OUT")
    True
    """
    folded = unicodedata.normalize("NFKC", text).casefold().strip()
    return re.sub(r"[\s_./-]+", "_", folded).strip("_") or folded


def name_key(header: str) -> str:
    """
    >>> name_key(" Is Fraud? ") == name_key("isFraud")
    True
    """
    return re.sub(r"[\W_]+", "", category_key(header)) or header.strip()


def words(header: str) -> list[str]:
    """
    >>> words("oldbalanceOrg"), words("TXN_AMT (PKR)"), words("CustomerIDNo")
    (['oldbalance', 'Org'], ['TXN', 'AMT', 'PKR'], ['Customer', 'ID', 'No'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", header)
    return re.findall(r"[^\W_]+", spaced)


def spread(cells: pl.Series, size: int) -> pl.Series:
    """About `size` filled cells, taken evenly from the whole column."""
    filled = cells.drop_nulls() if cells.has_nulls() else cells
    return filled if len(filled) <= size else filled.sample(size, seed=0)


def nulls(dtype: pl.DataType, rows: int) -> pl.Series:
    return _null(dtype).new_from_index(0, rows)


@cache
def _null(dtype: pl.DataType) -> pl.Series:
    return pl.Series([None], dtype=dtype)


def as_text(cells: pl.Series) -> pl.Series:
    """Whole numbers lose the ".0" that a spreadsheet or pandas gave them."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells], pl.String)
    return cells.cast(pl.String)


def stripped_text(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.strip_chars(_PADDING)


def filled_text(cells: pl.Series, blanks: tuple[str, ...] = BLANKS) -> pl.Series:
    """Stripped text, null where the cell only says that it is empty or holds a spreadsheet's error."""
    text = stripped_text(cells)
    return text.set(text.str.to_lowercase().is_in(blanks) | text.str.contains(SPREADSHEET_ERROR), None)


def spreadsheet_errors(cells: pl.Series) -> pl.Series:
    """Which cells hold an error. #N/A is none: it is how a spreadsheet writes a blank.

    >>> spreadsheet_errors(pl.Series(["#REF!", "#¡VALOR!", "Err:502", "#N/A", "#1042", None])).to_list()
    [True, True, True, False, False, False]
    """
    text = stripped_text(cells)
    return (text.str.contains(SPREADSHEET_ERROR) & (text.str.to_lowercase() != "#n/a")).fill_null(False)


def category_text(cells: pl.Series) -> pl.Series:
    """Categories in their own spelling. A clean column is returned as it is, without a copy."""
    text = cells if cells.dtype == pl.Categorical else as_text(cells)
    if len(text) <= FEW_CELLS and all(map(_is_plain_category, text.to_list())):
        return text
    spellings = text.unique().drop_nulls().cast(pl.String)
    tidy = _as_typed(filled_text(spellings, NO_CATEGORY))
    return text if tidy.equals(spellings) else text.cast(pl.String).replace(spellings, tidy)


def identifier_text(cells: pl.Series) -> pl.Series:
    """
    >>> identifier_text(pl.Series([" 596", "596.0", "'00596", "N/A"])).to_list()
    ['596', '596', '00596', None]
    """
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    text = as_text(cells)
    if _all_plain(text):
        return text
    # Spreadsheets are told to keep leading zeros by '007 or ="007".
    return _as_typed(filled_text(text)).str.replace(r"""^(?:'(\d+)|="(\w+)"|(\d+)\.0+)$""", "${1}${2}${3}")


def _as_typed(text: pl.Series) -> pl.Series:
    """Without no-break spaces, or the apostrophe that an export puts before what looks like a formula."""
    return text.str.replace_all("[\u00a0\u202f]", " ").str.replace(r"^'([=@+-])", "${1}")


def _is_plain_category(cell: str | None) -> bool:
    return cell is None or bool(_PLAIN_CATEGORY.fullmatch(cell) and cell.lower() not in NO_CATEGORY)


def _all_plain(text: pl.Series) -> bool:
    if len(text) <= FEW_CELLS:
        return all(cell is None or re.fullmatch(_PLAIN_ID, cell) for cell in text.to_list())
    plain = pl.first().str.contains(f"^{_PLAIN_ID}$").all()
    query = text.to_frame().lazy().select(plain)
    # Streaming shares one long column among the cores.
    return query.collect(engine="streaming" if len(text) > 100_000 else "in-memory").item()


def parse_labels(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """1 for fraud, 0 for legitimate, null otherwise; and which of the nulls were not simply unlabelled."""
    if cells.dtype == pl.Boolean:
        cells = cells.cast(pl.Int8)
    if cells.dtype.is_numeric():
        numbers = cells.fill_nan(None) if cells.dtype.is_float() else cells
        odd = ((numbers != 0) & (numbers != 1)).fill_null(False)
        return (numbers.set(odd, None) if odd.any() else numbers).cast(pl.Int8), odd
    text = filled_text(cells, UNLABELLED)
    keys = {cell: category_key(cell.replace(",", ".")) for cell in text.unique().drop_nulls()}
    meanings = dict.fromkeys(_FRAUD, 1) | dict.fromkeys(_LEGITIMATE, 0)
    if {"n", "l", "g"} & set(keys.values()):
        meanings["f"] = 1  # F is "false" beside T, but "fraud" beside Normal, Legitimate or Genuine.
    known = {cell: meanings[key] for cell, key in keys.items() if key in meanings and cell[0] not in "-."}
    labels = text.replace_strict(known, default=None, return_dtype=pl.Int8)
    odd = labels.is_null() & text.is_not_null()
    return labels, (odd | spreadsheet_errors(cells)) if text.null_count() > cells.null_count() else odd
