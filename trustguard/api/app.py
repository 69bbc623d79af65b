"""The routes of the scoring API."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response, Security
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from trustguard.api import messages
from trustguard.api.coalescing import Coalescer
from trustguard.api.faults import explain_faults
from trustguard.api.guard import DOCS_FILES, Guard, log
from trustguard.api.health import HealthCheck
from trustguard.api.metrics import Metrics
from trustguard.data.masking import masked_text, masked_values
from trustguard.data.schema import Role
from trustguard.scoring.batch import own_inputs
from trustguard.services.context import Actor, Clearance, Context
from trustguard.services.scoring.serving import Call, Serving, scorer_named
from trustguard.services.scoring.states import standing_of
from trustguard.services.scoring.submissions import Submission
from trustguard.services.unattended.delivery import delivering
from trustguard.workspace.folder import Workspace, own_workspace

UPKEEP_SECONDS, SECONDS_AFTER_A_FAULT = 1, 60
_FAULTS: dict[int | str, dict[str, Any]] = {
    code: {"model": messages.Fault, "description": "The field at fault, and why"}
    for code in ("4XX", 422, 503)
}

public = APIRouter()
# The guard checks the token; this only tells the OpenAPI document of it.
guarded = APIRouter(dependencies=[Security(HTTPBearer(auto_error=False))], responses=_FAULTS)


def create_app(workspace: Workspace) -> FastAPI:
    """Serves `workspace` to holders of the own workspace's tokens."""
    app = FastAPIOffline(
        title="TrustGuard",
        summary="Score transactions for fraud, with account history, rules and reasons.",
        version=version("trustguard"),
        redoc_url=None,
        static_url=DOCS_FILES,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=_running,
    )
    app.state.serving, app.state.metrics = Serving(workspace), Metrics()
    app.state.serving.keep_up()
    app.include_router(guarded)
    app.include_router(public)
    explain_faults(app)
    app.add_middleware(
        Guard, keeper=own_workspace(), metrics=app.state.metrics, routes=app.openapi()["paths"]
    )
    return app


@guarded.post("/v1/score", response_model=messages.Answer)
async def score(payment: messages.OnePayment, request: Request) -> Response:
    """Score one transaction, file its alert and add it to history. A retried id gets its first answer."""
    (answer,) = await _answers(request, [payment], payment.product)
    return JSONResponse(answer)


@guarded.post("/v1/score/batch", response_model=messages.Answers)
async def score_many(payments: messages.Payments, request: Request) -> Response:
    """The same for many, in order. If one is refused, none is scored."""
    return JSONResponse({"results": await _answers(request, payments.transactions, payments.product)})


@guarded.get("/v1/transactions/{id:path}")
def read_state(
    id: messages.Name, request: Request, product: messages.Name | None = None
) -> messages.Standing:
    """Where a transaction stands now, such as a held payment that an analyst has released."""
    serving: Serving = request.app.state.serving
    scorers = serving.scorers()
    named = product and scorer_named(scorers, product, ()).product
    found = standing_of(serving.context, scorers, id, named)
    return messages.Standing(id=id, **vars(masked_values(found)))


@guarded.post("/v1/labels")
def add_labels(sent: messages.Labels, request: Request) -> messages.Taken:
    """Say which scored transactions turned out to be fraud, and which did not."""
    serving: Serving = request.app.state.serving
    context = Context(Actor(f"token {request.scope['caller']}", Clearance.ANALYST), serving.context.workspace)
    added = serving.label(context, [(one.id, one.fraud) for one in sent.labels], sent.product)
    return messages.Taken(added=added, repeated=len(sent.labels) - added)


@guarded.get("/v1/model")
def describe_model(request: Request, product: str | None = None) -> messages.Model:
    """A product's model, by default that of the first to go live, and the fields that a transaction has."""
    scorers = request.app.state.serving.scorers()
    served = scorer_named(scorers, product, ())
    bundle = served.bundle
    needed = own_inputs(bundle)
    fields = [
        messages.Input(name=column.name, role=column.role, kind=column.kind, required=column in needed)
        for column in bundle.schema.columns
        if column in needed or (column.role is not Role.IGNORED and column.name not in bundle.schema.joined)
    ]
    return messages.Model(
        product=masked_text(served.product),
        products=[masked_text(scorer.product) for scorer in scorers],
        name=masked_text(served.name),
        version=bundle.version,
        threshold=bundle.threshold,
        simulated=bundle.schema.simulated,
        fields=fields,
    )


@guarded.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Counts and timings for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@public.get("/health", responses={503: _FAULTS[503]})
async def health(request: Request) -> messages.Health:
    """Succeeds while scoring does: it scores a typical payment, and keeps nothing of it."""
    await request.app.state.health.check()
    return messages.Health(status="ok")


async def _answers(
    request: Request, payments: Sequence[messages.Payment], product: str | None
) -> list[dict[str, Any]]:
    call = Call(
        request.scope["caller"],
        [Submission(payment.id, payment.transaction) for payment in payments],
        product,
    )
    reply = await request.app.state.coalescer.answer(call)
    request.app.state.metrics.replied(reply)
    return [messages.masked_answer(answer) for answer in reply.answers]


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    app.state.coalescer, stopped = Coalescer(app.state.serving, own_workspace()), Event()
    app.state.health = HealthCheck(app.state.serving, own_workspace())
    upkeep = Thread(target=_keep_up, args=(app.state.serving, stopped), name="upkeep", daemon=True)
    upkeep.start()
    with delivering():
        yield
    stopped.set()
    app.state.coalescer.close()
    upkeep.join()


def _keep_up(serving: Serving, stopped: Event) -> None:
    while not stopped.wait(UPKEEP_SECONDS):
        try:
            serving.keep_up()
        except Exception as error:
            log.error("The history's upkeep failed, and will be tried again: %s", error)
            stopped.wait(SECONDS_AFTER_A_FAULT)
