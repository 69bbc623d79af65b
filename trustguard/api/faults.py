"""Every refusal in one form: the field at fault, and a message. None repeats a request's body."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from trustguard.api.guard import fault, log
from trustguard.data.display import clipped
from trustguard.errors import InputError, Unavailable
from trustguard.services.scoring.submissions import Conflict, Refusal, Unknown, Unready

_STATUS: dict[type, int] = {Unready: 503, Conflict: 409, Unknown: 404}
_LISTS = {"/v1/score/batch": "transactions", "/v1/labels": "labels"}
_CELL = "A field is a finite number, true, false, null, or text of at most 1,000 characters without NUL."


def explain_faults(app: FastAPI) -> None:
    app.exception_handler(Refusal)(_refused)
    app.exception_handler(RequestValidationError)(_malformed)
    app.exception_handler(HTTPException)(_misaddressed)
    app.exception_handler(InputError)(_unable)


async def _refused(request: Request, refusal: Refusal) -> JSONResponse:
    items = _LISTS.get(request.scope["path"])
    place = [items, str(refusal.position)] if items and refusal.position is not None else []
    return fault(_STATUS.get(type(refusal), 422), str(refusal), ".".join([*place, *refusal.field]))


async def _malformed(_request: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    place, message = [str(part) for part in first["loc"][1:]], f"{first['msg']}."
    if first["type"] == "json_invalid" or not place:
        return fault(422, "The body must be a JSON object, sent as Content-Type: application/json.", "body")
    # Past a field's own name, the place only tells which of its possible types was tried.
    if "transaction" in place[:-2] and place[-1] != "[key]":
        place, message = place[:-1], _CELL
    return fault(422, message, clipped(".".join(place).encode(errors="replace").decode(), 200))


async def _misaddressed(_request: Request, error: HTTPException) -> JSONResponse:
    field = "body" if error.status_code in (400, 413) else None
    return fault(error.status_code, error.detail, field, **(error.headers or {}))


async def _unable(_request: Request, error: InputError) -> JSONResponse:
    """Not the caller's doing: the live model's file is damaged, say."""
    if isinstance(error, Unavailable):
        raise error  # The guard answers an outage, since it also meets one while checking a token.
    log.error("%s", error)
    return fault(503, "The server cannot score at present. Its log gives the cause.")
