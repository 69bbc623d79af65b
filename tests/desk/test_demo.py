import pytest

from trustguard.data.facts import KNOWN, TIME
from trustguard.desk.queue import Search, View
from trustguard.features.history import DAY
from trustguard.models.evaluation.comparison import own_split
from trustguard.services.admin.workspaces import DEMO_BANK, DEMO_DATASET, enter_workspace
from trustguard.services.context import OWNER, owner_context
from trustguard.services.demo.landmarks import landmarks
from trustguard.services.demo.seeding import seed_demo
from trustguard.services.desk import cases, queue
from trustguard.services.desk.monitoring import check_health
from trustguard.services.desk.rings import links_of_case
from trustguard.services.history import history_of
from trustguard.services.home import days_work, health_of
from trustguard.services.jobs.runs import find_job
from trustguard.services.modelling.gan import GanRun
from trustguard.services.modelling.registry import list_models
from trustguard.services.scoring.scorers import list_scorers
from trustguard.workspace import audit
from trustguard.workspace.database import now


def test_the_demo_queue_is_made_once_on_demand_and_stays_out_of_the_own_workspace():
    demo, own = enter_workspace(OWNER, demo=True), owner_context()
    assert queue.find_cases(demo, Search(view=View.ALL)).total == 0
    for context in (demo, demo, own):
        seed_demo(context)
    views = {view: queue.find_cases(demo, Search(view=view)) for view in View}
    assert all(views[view].total for view in (View.OPEN, View.DUE, View.ESCALATED, View.CLOSED))
    assert queue.suppressed_alerts(demo)[1] > 0
    closed = views[View.CLOSED].cases[0]
    assert cases.report_on(demo, closed, cases.open_file(demo, closed.number).alerts[0]).score.simulated
    assert audit.count(demo.workspace, audit.LogSearch(words="queue seeded")) == 1
    assert audit.latest(own.workspace) == [] and queue.find_cases(own, Search(view=View.ALL)).total == 0


@pytest.mark.slow
def test_the_demo_opens_on_a_worked_bank_at_which_nothing_is_known_before_its_time(bank_demo):
    demo = enter_workspace(OWNER, demo=True)
    seed_demo(demo)
    bank, mobile_money = list_scorers(demo)
    assert (bank.product, mobile_money.product) == (DEMO_BANK, DEMO_DATASET) and mobile_money.live
    work, found = days_work(demo), landmarks(demo)
    assert all(work.counts[view] for view in (View.OPEN, View.DUE, View.ESCALATED, View.APPROVAL))
    every = queue.find_cases(demo, Search(view=View.ALL), size=1_000).cases
    assert work.at_stake == {"PKR": pytest.approx(sum(case.stake for case in every if not case.closed))}
    swap = cases.open_file(demo, found["case"])
    assert not swap.case.closed and links_of_case(demo, swap).network.rings
    assert "takeover" in swap.case.pattern
    assert health_of(demo, bank).result() == check_health(demo, bank)

    history = history_of(demo, DEMO_BANK, bank.bundle.schema)
    facts, present = history.labelled(history.facts()), history.present(now())
    assert present - 2 * DAY < facts[TIME].max() < present and facts[KNOWN].max() <= present
    for case in every:
        first = min(alert.time for alert in cases.open_file(demo, case.number).alerts)
        assert first / 1e6 < history.present(case.opened_at) and (case.closed_at or case.opened_at) <= now()
    rows = bank.dataset.read()
    assert rows["Fraud Reported Date"].max() < min(case.opened_at for case in every).date()

    # The shipped runs still describe the rows that the simulator gives, on their new dates.
    entry = list_models(demo)[0]
    assert own_split(bank.bundle, rows).test.tolist() == entry.review.test.rows.tolist()
    assert rows["Is Fraud"].gather(entry.review.test.rows).to_list() == entry.review.test.labels.tolist()
    gan = GanRun(demo, find_job(demo, found["gan_run"]))
    assert gan.latest_verdict().result and not gan.outdated and gan.generate(20).height == 20


def test_a_demo_from_before_the_bank_stays_as_it_was(monkeypatch):
    enter_workspace(OWNER, demo=True)
    monkeypatch.delenv("TRUSTGUARD_DEMO_BANK")
    demo = enter_workspace(OWNER, demo=True)
    assert [scorer.product for scorer in list_scorers(demo)] == [DEMO_DATASET] and landmarks(demo) == {}
