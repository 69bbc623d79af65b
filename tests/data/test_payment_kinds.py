import polars as pl
import pytest

from trustguard.data.payment_kinds import PaymentKind, is_cash, is_incoming, kind_of, types_where

INCOMING = (
    "Chargeback|INCOME|Loan disbursement|I/W Remittance|Business Payment from|Merchant payment received|"
    "Salary|SALARY CREDIT|Payroll|IBFT In|IBFT-IN|ibft_incoming|Inward Remittance|Home remittance|"
    "Raast Received|Transfer from savings|TransferIn|Refund|POS refund|Tax refund|Direct debit refund|"
    "Wallet Load|Wallet top-up|Add money|Cashback|Profit|Interest credit|Cheque deposit|Outward clearing|"
    "Deposit|DIRECTDEP|Credit|CR|FPI|Payment received|Money in|Incoming credit transfer"
)
OUTGOING = (
    "Income tax|Salary advance repayment|Gift card load|O/W IBFT|Incoming wire fee|"
    "TRANSFER|PAYMENT|DEBIT|Credit card payment|Credit Card|CreditCard|Debit card purchase|Mobile top-up|"
    "TOPUP|Easyload|Mobile credit|IBFT Out|Outward remittance|Transfer to savings|"
    "Transfer from current to savings|SEPA Credit Transfer|In-store purchase|In-app payment|"
    "Purchase with cashback|ATM fee|Cash deposit charges|Tax on profit|Interest charge|Inward clearing|"
    "Fixed deposit|JazzCash transfer|ATM transfer|ATM bill payment|Withdraw to bank|Salary debit|Insurance|"
    "Charge|Cash on delivery|ATM balance inquiry|"
)
CASH_IN = "CASH_IN|cashin|Cash Deposit|CASH DEP|ATM deposit|CDM|Cash received|Branch cash credit"
CASH_OUT = "CASH_OUT|CashOut|ATM Withdrawal|ATM|ATM WDL|Withdrawal|Cash advance|Cash|Credit card cash advance"


@pytest.mark.parametrize(
    ("types", "incoming", "cash"),
    [(INCOMING, True, False), (OUTGOING, False, False), (CASH_IN, True, True), (CASH_OUT, False, True)],
    ids=["in", "out", "cash in", "cash out"],
)
def test_types_as_banks_and_wallets_write_them(types, incoming, cash):
    assert [text for text in types.split("|") if (is_incoming(text), is_cash(text)) != (incoming, cash)] == []


def test_a_mobile_top_up_is_not_a_wallet_load():
    kinds = [kind_of(text) for text in ("Mobile Top-Up", "Wallet Top-Up", None)]
    assert kinds == [PaymentKind.TOP_UP, PaymentKind.WALLET_LOAD, PaymentKind.OTHER]


def test_a_whole_column_is_read_with_blanks_as_false():
    types = pl.Series(["ATM", None, "IBFT"], dtype=pl.Categorical)
    assert types_where(is_cash, types).to_list() == [True, False, False]
