from trustguard.desk.queue import Search, View
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import OWNER, owner_context
from trustguard.services.demo.seeding import seed_demo
from trustguard.services.desk import cases, queue
from trustguard.workspace import audit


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
