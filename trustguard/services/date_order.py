"""Asking once whether a source's dates have the day or the month first, and remembering the answer."""

from dataclasses import replace

from trustguard.data.dates import DayOrderNeeded
from trustguard.desk import policy
from trustguard.models.bundle import Bundle
from trustguard.scoring.date_order import with_day_first
from trustguard.services.context import Clearance, Context
from trustguard.services.scorers import Scorer
from trustguard.workspace.jobs import Job


def needs_day_order(job: Job) -> bool:
    """Whether the job failed for want of the answer. A job keeps only its error's message."""
    return DayOrderNeeded.QUESTION in (job.cause or "")


def day_order(context: Context, scorer: Scorer) -> bool | None:
    """The remembered answer for the model's source: True for day first, None if nobody was asked."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return dict(policy.current(connection).day_first).get(scorer.source)


def remember_day_order(context: Context, scorer: Scorer, day_first: bool) -> None:
    """It holds for every model of the same source, until someone answers otherwise."""
    if day_order(context, scorer) == day_first:
        return
    with context.changing(
        Clearance.ANALYST, "date order set", scorer.source, day_first=day_first
    ) as connection:
        current = policy.current(connection)
        answers = dict(current.day_first) | {scorer.source: day_first}
        policy.save(connection, replace(current, day_first=tuple(answers.items())))


def bundle_for_files(context: Context, scorer: Scorer) -> Bundle:
    """The scorer's model, reading uploaded files by the remembered answer."""
    day_first = day_order(context, scorer)
    return with_day_first(scorer.bundle, day_first)
