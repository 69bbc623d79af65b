"""What banks, wallets and card processors call their columns.

Patterns are matched against a header's words, in lower case with one space between them.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from trustguard.data.schema import Role
from trustguard.data.values import words

_TXN = r"(?:transactions?|trans|tran|txn|trxn|trx|tx|payment|transfer)"
_NUMBER = r"(?:id|no|nbr|num|number|code|key|hash|ref|reference)"
_ACCOUNT = r"(?:account|acct|acc|a c|iban|wallet|card|msisdn|mobile)"
_SENDER = r"(?:\b(?:from|dr|src|debit)\b|sender|source|payer|remitter|debtor|orig|org\b|(?:debit|from) ?ac)"
_RECEIVER = (
    r"(?:\b(?:to|cr|dst|ben|benef|bene|target)\b|dest|receiv|recipient|payee|beneficiar|creditor|"
    r"counter ?part|(?:credit|\bto) ?ac)"
)
_BALANCE = r"(?:balance|bal\b|\bbal)"
_BEFORE = r"(?:\bold|old\b|before|opening|\bopen\b|\bprev|\bpre\b|prior|initial|start|\bbf\b)"
_AFTER = r"(?:new|after|closing|\bclose\b|\bpost\b|final|\bend|running|remaining|\bcf\b)"
_DERIVED = (
    r"\b(?:avg|average|mean|median|max|min|std|count|ratio|limit|since|last|prev|previous|daily|score)\b"
)
_ABOUT_A_PARTY = (
    rf"{_DERIVED}|{_BALANCE}|\b(?:type|age|country|city|state|region|branch|status|category|class|segment|"
    r"tier|level|date|days|months|amount|amt|currency|lat|long|zip|gender|risk|present|brand|location|is|has)\b|"
    r"bank(?: (?:name|code|id))?$|^(?:debit|dr|cr)$|\bip\b"
)
_NATIONAL_ID = (
    r"\b(?:[cs]?nic|nicop|ssn|social security|nino|nid|ntn|aadh?aa?r|cpf|dni|bvn|passport|"
    r"(?:national|tax|citizen) ?(?:id|identity|insurance)|identity card|id card)\b"
)
_PERSON = (
    r"(?:customer|cust|client|holder|cardholder|user|member|subscriber|applicant|buyer|owner|person|party|"
    r"sender|payer|remitter|receiver|recipient|payee|beneficiary|nominee|guardian|father|mother|spouse|"
    r"agent|teller|cashier|officer|employee|staff|manager|analyst|investigator|reviewer|approver|maker|"
    r"checker|cliente|kunde)"
)
_THING = (
    r"\b(?:type|kind|category|class|segment|tier|level|status|mcc|channel|mode|method|product|plan|service|"
    r"purpose|reason|currency|bank|issuer|bin|brand|scheme|network|provider|carrier|domain|branch|"
    r"city|town|district|state|province|region|country|location|area|job|occupation|industry|browser|os|model|"
    r"day|month|rule|event|campaign|"
    r"(?:merchant|store|shop|biller|company)(?! ?(?:id|no|num|number|code)$))"
)
_ATTRIBUTE = (
    rf"{_DERIVED}|\b(?:is|has|same|match|matches|mismatch|changed?|verified|valid|new|age|days|months|risk|"
    r"distance|length|distinct|operator)\b"
)
_NOT_THE_PAYMENT_TIME = (
    rf"{_DERIVED}|birth|\bdob\b|open|expir|signup|sign up|regist|join|issue|label|report|fraud|chargeback|"
    r"\b(?:age|zone|duration|spent|of day|of week)\b"
)


@dataclass(frozen=True)
class Naming:
    patterns: tuple[str, ...]
    """The surest first."""
    unless: str = r"$^"

    def rank(self, header: str) -> int | None:
        """Lower is surer; None if the header does not name this."""
        text = spoken(header)
        if re.search(self.unless, text):
            return None
        return next((rank for rank, pattern in enumerate(self.patterns) if re.search(pattern, text)), None)


@lru_cache(maxsize=4096)
def spoken(header: str) -> str:
    return " ".join(words(header.replace("#", " no "))).lower()


def _all(*patterns: str) -> str:
    return "".join(f"(?=.*{pattern})" for pattern in patterns)


def _alone(party: str) -> str:
    return rf"^(?:name ?|paid )?{party}\w*(?: (?:name|title|party|user|customer|phone|cnic))?$"


_UNIT = r"(?: (?:amount|amt|value))?(?: in)?(?: (?!no$|id$|ac$|acc$|ref$|ind$|fee$|dr$|cr$|out$)\w{2,3})?$"
_DEBIT = (
    rf"^(?:(?:{_TXN}|amount|amt) )?(?:debit(?:s|ed)?|dr|withdraw(?:als?|n)|(?:paid|money) out|outflow){_UNIT}"
)
_CREDIT = (
    rf"^(?:(?:{_TXN}|amount|amt) )?(?:credit(?:s|ed)?|cr|deposit(?:s|ed)?|(?:paid|money) in|inflow){_UNIT}"
)
_PLAIN_AMOUNT = rf"^(?:{_TXN} ?)?(?:amount|amt|amnt)(?: in)?(?: \w{{2,3}})?$"
_NOT_THE_PAYMENTS = (
    rf"{_DERIVED}|\b(?:{_ACCOUNT}|customer|cust|client|user|member|merchant|marital|kyc|employment|residen\w+|"
    r"loan|case|review|alert|fraud|label|dispute|chargeback|order|delivery|shipping|device|sim|funding|"
    r"product|method|avs|cvv|3 ?ds|otp|verification|login|balance|bal)\b"
)

NAMINGS = {
    Role.LABEL: Naming(
        (
            rf"^(?:is ?)?(?:{_TXN} ?)?(?:is ?)?fraud(?:ulent)?(?: ?(?:flag|label|ind|indicator|yn|y n))?$",
            r"fraud",
            r"^(?:class|label|target|y)$",
            r"charge ?back|\bcbk\b|launder|scam|suspicious|\blabel\b",
        ),
        unless=r"flagged|predict|score|alert|rule|model|prob|prior|prev|past|history|count|\b(?:not|non)\b",
    ),
    Role.LABEL_DATE: Naming(
        (
            r"label|fraud|charge ?back|\bcbk\b|dispute",
            r"^(?:(?:date|case) )?(?:confirm|report)(?:ed|ation)(?: (?:at|on|date|time\w*|dt|ts|utc))*$",
        ),
        unless=r"\b(?:last|prev|previous|prior|check|checked|score|scored|screen\w*|ship\w*|deadline|due)\b",
    ),
    Role.BIRTH_DATE: Naming((r"birth|\bdob\b|\bd o b\b|\bborn\b",)),
    Role.TIME: Naming(
        (
            rf"{_TXN} ?(?:date|time|dt|ts)|^(?:date ?time|time ?stamp|date)$|date of {_TXN}",
            r"time ?stamp|date ?time|created|occurred|initiated|event|^ts$",
            r"book|post|^time$",
            r"date|\btime\b|\bdt\b",
            r"",
        ),
        unless=_NOT_THE_PAYMENT_TIME,
    ),
    Role.TIME_OF_DAY: Naming((rf"^(?:{_TXN} ?)?time", r"")),
    Role.COUNTERPARTY_BALANCE_BEFORE: Naming((_all(_BALANCE, _RECEIVER, _BEFORE),), unless=r"diff|error|avg"),
    Role.COUNTERPARTY_BALANCE_AFTER: Naming((_all(_BALANCE, _RECEIVER, _AFTER),), unless=r"diff|error|avg"),
    Role.BALANCE_BEFORE: Naming((_all(_BALANCE, _BEFORE),), unless=rf"{_RECEIVER}|diff|error|avg"),
    Role.BALANCE_AFTER: Naming((_all(_BALANCE, _AFTER),), unless=rf"{_RECEIVER}|diff|error|avg"),
    Role.AMOUNT: Naming(
        (
            _PLAIN_AMOUNT,
            r"amount|amt\b|\bamnt\b",
            rf"^(?:(?:{_TXN}|purchase|order) ?)?(?:value|sum|total|price|raqam|رقم)\b",
            rf"{_DEBIT}|^(?:pkr|rs|usd|eur)(?: \w{{2,3}})?$",
        ),
        unless=rf"{_DERIVED}|{_BALANCE}|\b(?:fees?|tax|charges?|commission|date|items)\b",
    ),
    Role.CREDIT: Naming((_CREDIT,)),
    Role.COUNTERPARTY: Naming(
        (
            _all(_RECEIVER, rf"(?:{_ACCOUNT}|{_NUMBER})\b"),
            rf"(?:terminal|merchant|merch|store|shop|vendor|seller|biller|agent) ?{_NUMBER}$",
            _alone(_RECEIVER),
            r"^(?:terminal|merchant|store|shop|vendor|seller|biller)(?: ?name)?$",
        ),
        unless=_ABOUT_A_PARTY,
    ),
    Role.ACCOUNT: Naming(
        (
            _all(_SENDER, rf"(?:{_ACCOUNT}|{_NUMBER})\b"),
            rf"(?:{_ACCOUNT}|\bcc|\bpan) ?{_NUMBER}$|^(?:{_ACCOUNT}|pan|credit card)$"
            r"|^(?:account|acct|a c|customer) (?:iban|account)$",
            rf"(?:customer|cust|client|user|member|holder|subscriber|cif) ?{_NUMBER}$|^cif$",
            _alone(_SENDER),
            rf"^(?:customer|client|user|card ?holder)$|\b{_ACCOUNT}$",
            rf"(?:customer|client|user|holder|account) ?(?:name|title)$|{_NATIONAL_ID}",
        ),
        unless=rf"{_ABOUT_A_PARTY}|{_RECEIVER}",
    ),
    Role.ID: Naming(
        (
            rf"^{_TXN} ?{_NUMBER}(?: {_NUMBER})?$",
            rf"^(?:id|uuid|rrn|stan|(?:ref|reference|receipt|order|event) ?{_NUMBER}?)$",
        )
    ),
    Role.TYPE: Naming(
        (
            rf"^(?:{_TXN} ?)?(?:type|typ|kind)(?: code)?$|^type of {_TXN}$",
            rf"{_TXN} ?(?:type|mode|method|category|code)",
            r"^(?:operation|action|service|mode|nature)(?: type)?$",
            r"category|\bmcc\b",
            r"channel",
        ),
        unless=r"customer|account|risk|fraud",
    ),
}

EVENT_NAMINGS = {
    Role.DIRECTION: Naming(
        (
            r"\b(?:dr ?cr|cr ?dr|db ?cr|d ?c|c ?d|debit (?:or )?credit|credit (?:or )?debit|cdt dbt|"
            r"in (?:or )?out|direction|flow|side|sign|entry|posting|indicator)\b"
            r"|^(?:is )?(?:credit|debit|incoming|outgoing)(?: flag)?$",
            rf"^(?:(?!payment)(?:part )?{_TXN} ?)?(?:type|typ|kind|nature|ind|flag)$",
        ),
        unless=_NOT_THE_PAYMENTS,
    ),
    Role.STATUS: Naming(
        (
            r"status|\b(?:state|sts|outcome|result)$",
            r"\b(?:resp(?:onse)?|rsp|rc|responsecode|respcode|(?:action|result|return) code|de ?0?39)\b",
            r"\b(?:errors?|approved|declined?|reject(?:ed|ion)?|fail(?:ed|ure)|success(?:ful)?|revers(?:ed|al))\b",
        ),
        unless=rf"{_NOT_THE_PAYMENTS}|\b(?:time|ms|attempts|logins|num|n|total)\b",
    ),
}
"""The values must agree too: a `Status` may be marital, and a `Type` that of a card."""
RESPONSE_CODE = Naming((EVENT_NAMINGS[Role.STATUS].patterns[1],), unless=r"^(?:is|has)\b")
DEBIT = Naming((_DEBIT,))
PLAIN_AMOUNT = Naming((_PLAIN_AMOUNT,))
MEANS_OF_PAYMENT = Naming((r"merchant|\bmcc\b|\bcard\b", r"payment|method|mode|channel"))
"""Types that never tell a direction, and types among which "Credit" is a card."""
PARTY = Naming((rf"^(?:account|acct|a c|beneficiary|payee|counter ?party)(?: {_NUMBER})?$",))
"""A header that leaves no doubt, so that even a few short values such as A1 are parties."""
REUSED_ID = Naming((rf"^(?:{_TXN}|rrn|stan|ref|receipt)",), unless=r"code$")
RECEIVING = Naming((_RECEIVER,))
PHONE = Naming((r"\b(?:mobile|msisdn|phone|cell)\b",), unless=r"account|wallet")
NATIONAL_ID = Naming((_NATIONAL_ID,), unless=rf"{_ATTRIBUTE}|expir|issue")
ACCOUNT_NUMBER = Naming((rf"\b(?:account|acct|acc|a c|iban|wallet)(?: ?{_NUMBER})?$",))
BILLED = Naming((r"\b(?:bill\w*|settle\w*|local|base|home|lcy|equiv\w*|converted|account)\b",))
FOREIGN = Naming((r"\b(?:orig\w*|foreign|fcy|fx)\b",))

CLOCK = Naming(
    (
        rf"^(?:{_TXN} ?)?(?:steps?|ticks?|time|time ?stamp|ts|dt|date|date ?time)$",
        r"unix|epoch|time ?stamp|\bdate\b|(?:time|elapsed) (?:in )?(?:ms|sec|min|hour|day|step)",
        r"^(?:created|occurred)",
        r"^(?:seconds|minutes|hours|days)(?: elapsed)?$",
    ),
    unless=_NOT_THE_PAYMENT_TIME,
)
"""A time that is written as a number."""
EVENT = Naming((r"^(?:posted|booked|initiated|processed|settled)$|ed (?:at|on)$",))
"""A time only where its numbers are dates, as in the JSON that pandas writes: `Posted` may also be a flag."""

TICKS = {r"\bms\b|milli": 0.001, r"sec": 1.0, r"min": 60.0, r"step|hour": 3600.0, r"day": 86_400.0}
"""Seconds in the unit that a numeric clock's header names."""

CURRENCY = Naming((r"currency|\bccy\b|\bcurr?(?: code)?$",), unless=r"\b(?:rate|is|same|amount in)\b")
DATE = Naming((r"date|\bdt\b|\bdob\b|birth",), unless=r"since|days|update|validate|candidate")
CODE = Naming((r"\b(?:mcc|code|type|category|channel|branch)$",))
ROW_NUMBER = Naming(
    (
        r"^(?:unnamed(?: \d+)+|index|index level 0)$",
        r"^(?:row(?: ?(?:no|num|number|id))?|(?:s|sr|serial) ?no|no|sr)$",
    )
)

COORDINATE = Naming((r"\b(?:lat|latitude|lon|lng|longitude)\b|\blong$",), unless=r"diff|delta|dist|\bis\b")
IDENTIFIER = Naming(
    (rf"\b(?:{_NUMBER}|uuid|guid|cif|iban|cnic|ssn|imei|ip|msisdn|pan|rrn|stan)$|^id \D",), unless=r"code$"
)
CONTACT = Naming(
    (r"\b(?:street|address|addr|e ?mail|(?:tele)?phone|zip|zipcode|postcode|post code|postal)\b",),
    unless=rf"{_ATTRIBUTE}|{_THING}$",
)
THING = Naming((rf"{_THING}(?: (?:name|title|{_NUMBER}))?$",))
"""A place, a product or a class of something: a real category, even where its values are names or numbers."""
MEASURE = Naming(
    (
        r"\b(?:amount|amt|balance|bal|limit|income|salary|revenue|turnover|volume|price|bytes|population|"
        r"seconds|secs|ms|reputation|trust|rating|tenure|attempts|failed|uniq|unique)\b",
        r"s (?:on|from|by|at|with) \w",  # such as `cards_on_ip`
    )
)
"""A quantity, however long its numbers are and whatever it is a quantity of."""
PERSON = Naming(
    (
        r"^(?:first|last|name|surname|nom|nome|nombre|naam)$|نام$"
        r"|(?:account|acct|a c) title$|title of account"
        rf"|(?:first|last|full|middle|given|family|maiden|nick|{_PERSON}s?(?: s)?) ?name$",
        rf"\b{_PERSON}$|^(?:title|login)$|^name (?:of|on)\b|\b(?:by|assigned to)$",
        r"name$",
    ),
    unless=rf"user ?agent|\b(?:{_TXN}|device|app|gateway|processor|wallet) ?name$",
)
"""Rank 0 surely holds names. Rank 1, as in `Customer`, may hold kinds of people; rank 2, names of things."""
PARTY_NUMBER = Naming(
    (
        rf"(?:{_PERSON}|{_ACCOUNT}|\bcc|device|terminal|merchant|contact|cell) ?{_NUMBER}$"
        rf"|(?:{_NATIONAL_ID}|\b(?:iban|pan|cif|uid|imei|msisdn|ip))(?: ?{_NUMBER})?$|last ?(?:4|four)",
        rf"\b{_ACCOUNT}$|{_NATIONAL_ID}",
    ),
    unless=rf"{_ATTRIBUTE}|\b(?:per|number of|num|n) \w",
)
"""Rank 0 surely identifies a person, or their card or device. Rank 1, such as `Card`, may be a category."""


def is_measure(header: str) -> bool:
    return MEASURE.rank(header) is not None or bool(
        re.search(rf"{_ATTRIBUTE}|\b(?:hour|minute|pop)", spoken(header))
    )
