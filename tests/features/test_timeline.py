import numpy as np
import pytest

from trustguard.features.timeline import Events, Numbering, Timeline


@pytest.mark.parametrize("seed", range(8))
def test_a_changed_timeline_answers_as_a_sorted_list_does(seed):
    random, timeline, held = np.random.default_rng(seed), Timeline(), []
    for _ in range(60):
        added = [tuple(pair) for pair in random.integers(0, [400, 50], (random.integers(0, 30), 2))]
        removed = [
            held.pop(random.integers(len(held))) for _ in range(min(len(held), random.integers(0, 20)))
        ]
        held += added
        timeline = timeline.changed(
            *(Events(*np.array(e, np.int64).reshape(-1, 2).T) for e in (added, removed))
        )
        asked, ordered = np.arange(-1, 402), sorted(stamp for stamp, _ in held)
        counts, cents = timeline.totals_before(asked)
        assert counts.tolist() == timeline.before(asked).tolist() == np.searchsorted(ordered, asked).tolist()
        assert cents[::40].tolist() == [sum(c for stamp, c in held if stamp < at) for at in asked[::40]]
        assert timeline.nth(np.arange(len(held))).tolist() == ordered
        within = timeline.nth(timeline.between(np.array([300, 10, 20]), np.array([310, 30, 25])))
        assert within.tolist() == [stamp for stamp in ordered if 10 <= stamp < 30 or 300 <= stamp < 310]


def test_a_value_keeps_its_number_and_shares_it_with_no_other():
    random, numbering, given = np.random.default_rng(0), Numbering(), {}
    for size in [20_000, *random.integers(1, 200, 80)]:
        values = random.integers(0, 60_000, size).astype(np.uint64)
        for value, number in zip(values.tolist(), numbering.of(values).tolist(), strict=True):
            assert given.setdefault(value, number) == number
    assert sorted(given.values()) == list(range(numbering.count))


@pytest.mark.parametrize("seed", range(3))
def test_a_long_timeline_answers_as_a_sorted_list_does_while_another_thread_merges_it(seed):
    random = np.random.default_rng(seed)
    held = random.integers(0, 50_000, 60_000)
    timeline, handed_over = Timeline().changed(Events(held, held % 97)), 0
    for turn in range(400):
        added, gone = random.integers(0, 50_000, 25), random.choice(len(held), 4, replace=False)
        timeline = timeline.changed(Events(added, added % 97), Events(held[gone], held[gone] % 97))
        held = np.append(np.delete(held, gone), added)
        handed_over += timeline.merging is not None
        assert timeline.nth(np.array([0])).tolist() == [held.min()]
        if turn % 20 == 0:
            ordered, asked = np.sort(held), random.integers(-5, 50_005, 500)
            counts, cents = timeline.totals_before(asked)
            assert counts.tolist() == timeline.before(asked).tolist() == ordered.searchsorted(asked).tolist()
            assert cents.tolist() == np.append(0, (ordered % 97).cumsum())[counts].tolist()
            assert np.array_equal(timeline.nth(np.arange(len(timeline))), ordered)
    assert handed_over
