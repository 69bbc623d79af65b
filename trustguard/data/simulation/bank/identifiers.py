"""Made-up names and numbers. They have the real formats, but none can belong to anybody."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_OWN_BANK = "SIMU"
_BANKS = (_OWN_BANK, "SIMA", "SIMB", "SIMC", "SIMD", "SIME", "SIMF")
_WOMEN = ("Ayesha", "Fatima", "Hina", "Iqra", "Mariam", "Nadia", "Rabia", "Saima", "Sana", "Zainab")
_MEN = ("Ahmed", "Ali", "Bilal", "Faisal", "Hamza", "Imran", "Kamran", "Omar", "Tariq", "Usman")
_SURNAMES = ("Demo", "Example", "Mock", "Sample", "Specimen", "Testwala")
_DOMAINS = ("example.com", "example.net", "example.org")


def pick(names: tuple[str, ...], places: NDArray | pl.Series) -> pl.Series:
    return pl.Series(names).gather(places)


def digits(numbers: NDArray | pl.Series, width: int) -> pl.Series:
    return pl.Series(numbers).cast(pl.String).str.zfill(width)


def serials(random: np.random.Generator, count: int, width: int) -> pl.Series:
    """Distinct numbers in no order, so that none tells when or why it was made."""
    return digits(random.choice(10**width, count, replace=False), width)


def ibans(random: np.random.Generator, own: int, count: int) -> pl.Series:
    """Pakistani IBANs with valid check digits. The first `own` are at the simulated bank."""
    bank = np.where(np.arange(count) < own, 0, random.integers(1, len(_BANKS), count))
    number = random.choice(10**14, count, replace=False)
    # ISO 13616: the bank's code, the 16 digits and "PK00", read as one number with A as 10.
    codes = np.array([int("".join(str(int(letter, 36)) for letter in code)) for code in _BANKS])
    remainder = ((codes[bank] * (10**16 % 97) + number) % 97 * 10**6 + 252_000) % 97
    return "PK" + digits(98 - remainder, 2) + pick(_BANKS, bank) + digits(number, 16)


def are_bank_accounts(names: pl.Series) -> bool:
    """Whether most of these accounts are at the simulated bank."""
    own = names.cast(pl.String).str.contains(rf"(?i)^PK\d\d ?{_OWN_BANK}")
    return bool(2 * own.sum() > own.count())


def ip_addresses(numbers: pl.Series) -> pl.Series:
    octets = (pl.first() // 256**place % 256 for place in (3, 2, 1, 0))
    return (
        numbers.to_frame()
        .select(pl.when(pl.first() >= 0).then(pl.concat_str(octets, separator=".")))
        .to_series()
    )


def personal_details(random: np.random.Generator, count: int) -> dict[str, pl.Series]:
    """No CNIC starts with 9, no operator has the prefix 0399, and the domains are reserved for examples."""
    man = random.random(count) < 0.62
    given = pick(_WOMEN + _MEN, random.integers(0, len(_WOMEN), count) + len(_WOMEN) * man)
    name = given + " " + pick(_SURNAMES, random.integers(0, len(_SURNAMES), count))
    mailbox = name.str.to_lowercase().str.replace(" ", ".") + digits(random.permutation(count), 1)
    return {
        "Customer Name": name,
        "CNIC": "99999-"
        + serials(random, count, 7)
        + "-"
        + digits(2 * random.integers(0, 5, count) + man, 1),
        "Mobile No": "0399-" + serials(random, count, 7),
        "Email": mailbox + "@" + pick(_DOMAINS, random.integers(0, len(_DOMAINS), count)),
        "Gender": pick(("F", "M"), man.astype(int)),
    }
