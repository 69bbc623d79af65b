from benchmarks import desk_stress
from trustguard.desk import tables
from trustguard.desk.queue import View


def test_eight_processes_take_no_case_twice_and_lose_no_decision(desk, traffic, tmp_path):
    desk.score(traffic.tail(4000))
    waiting, log = len(desk.cases()), tmp_path / "acknowledged"
    result = desk_stress.crowd(log)
    assert (result["taken twice"], result["crashed"], result["faults"]) == (0, 0, [])
    assert result["closed"] == len(desk.cases(View.CLOSED)) == waiting and result["closers"] > 1

    with desk.context.workspace.writing() as connection:
        connection.execute(tables.cases.update().where(tables.cases.c.number == 1).values(outcome=None))
    assert desk_stress.faults(desk.context.workspace, log) == ["a decision was lost"]


def test_kills_leave_a_workspace_that_opens_with_every_acknowledged_write(desk, tmp_path):
    result = desk_stress.kills(tmp_path / "acknowledged", desk.new.tail(600), count=3, seed=1)
    assert (result["opened"], result["faults"]) == (3, [])
    assert result["acknowledged"] >= 9
