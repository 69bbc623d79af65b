"""The bodies of the API's requests and responses, from which its OpenAPI document is made."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from trustguard.data.masking import masked_values
from trustguard.data.schema import Kind, Role
from trustguard.models.tiers import Tier
from trustguard.scoring.verdicts import Recommendation
from trustguard.services.scoring.states import TransactionState

MAX_ITEMS = 1_000
MAX_FIELDS = 500
_FREE_TEXTS = ("reasons", "problem", "raised_by", "quietened_by")
_NO_NUL = r"^[^\x00]*$"

Name = Annotated[str, StringConstraints(min_length=1, max_length=128, pattern=_NO_NUL)]
Cell = (
    Annotated[str, StringConstraints(max_length=1_000, pattern=_NO_NUL)]
    | int
    | Annotated[float, Field(allow_inf_nan=False)]
    | bool
    | None
)
EXAMPLE: dict[str, Any] = {
    "step": 700,
    "type": "TRANSFER",
    "amount": 181000.0,
    "nameOrig": "C1305486145",
    "oldbalanceOrg": 181000.0,
    "newbalanceOrig": 0.0,
    "nameDest": "C553264065",
    "oldbalanceDest": 0.0,
    "newbalanceDest": 181000.0,
}


class Request(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Payment(Request):
    id: Name = Field(description="Unique to this transaction, and the same on a retry.", examples=["T-1001"])
    transaction: dict[Name, Cell] = Field(
        description="The fields that `GET /v1/model` lists.", max_length=MAX_FIELDS, examples=[EXAMPLE]
    )


class ForProduct(Request):
    product: Name | None = Field(None, description="Needed only where two products have the same fields.")


class OnePayment(Payment, ForProduct):
    pass


class Payments(ForProduct):
    transactions: list[Payment] = Field(min_length=1, max_length=MAX_ITEMS)


class Label(Request):
    id: Name = Field(description="The id under which the API scored the transaction.", examples=["T-1001"])
    fraud: bool


class Labels(ForProduct):
    labels: list[Label] = Field(min_length=1, max_length=MAX_ITEMS)


class Answer(BaseModel):
    id: str
    action: Recommendation = Field(description="The worst of what the model, the rules and the lists say.")
    fraud_probability: float | None = Field(None, description="Absent if the model is an anomaly model.")
    anomaly_score: float | None = Field(
        None, description="From an anomaly model only: how unusual the transaction is, from 0 to 1."
    )
    risk_tier: Tier
    alert: bool = Field(description="Whether the model alone raises an alert.")
    reasons: list[str] = Field(description="The facts behind the model's alert.")
    history_rows: int = Field(description="The account's earlier transactions.")
    problem: str | None = Field(description="What is odd about a transaction that could still be scored.")
    raised_by: str | None = Field(description="The rules and lists that raised an alert.")
    quietened_by: str | None = Field(description="The rules and lists that suppressed an alert.")
    case: int | None = Field(description="The case in the queue that the alert joined.")
    model: str = Field(description="The model's version.")
    simulated: bool = Field(description="Whether the model was trained on simulated data.")


def masked_answer(answer: dict[str, Any]) -> dict[str, Any]:
    """The id stays whole, since the caller finds its transaction by it."""
    return answer | {name: masked_values(answer[name]) for name in _FREE_TEXTS if answer.get(name)}


class Answers(BaseModel):
    results: list[Answer]


class Standing(BaseModel):
    id: str
    product: str
    state: TransactionState
    action: Recommendation = Field(description="What the call was told, or the verdict on a file's row.")
    case: int | None
    released_at: datetime | None = Field(description="When an analyst released it, if it was held.")


class Taken(BaseModel):
    added: int
    repeated: int


class Input(BaseModel):
    name: str
    role: Role
    kind: Kind
    required: bool


class Model(BaseModel):
    product: str
    products: list[str] = Field(description="All that have a live model.")
    name: str
    version: str
    threshold: float
    simulated: bool
    fields: list[Input]


class Health(BaseModel):
    status: str


class Fault(BaseModel):
    field: str | None = Field(examples=["transaction.amount"])
    message: str
