import io
import sys
import time

import numpy as np
from streamlit.testing.v1 import AppTest

from trustguard.data.simulation.mobile_money import simulate
from trustguard.models.recipes import recipe_named
from trustguard.services.context import OWNER, Context
from trustguard.services.jobs.runs import find_job
from trustguard.services.modelling.datasets import import_upload
from trustguard.services.modelling.registry import list_models
from trustguard.services.modelling.training import start_training
from trustguard.workspace.folder import own_workspace


def threshold_tab():
    from trustguard.services.context import OWNER, Context
    from trustguard.services.modelling.registry import list_models
    from trustguard.ui.modelling.threshold import show_threshold
    from trustguard.workspace.folder import own_workspace

    context = Context(OWNER, own_workspace())
    show_threshold(context, list_models(context)[0])


def test_the_page_shows_what_training_measures_at_the_threshold_that_it_chose(monkeypatch):
    context = Context(OWNER, own_workspace())
    dataset = import_upload(context, io.BytesIO(simulate(6_000, seed=5).write_csv().encode()), "month.csv")
    job = start_training(context, dataset.id, [recipe_named(hyperparameters={"trees": 5})])
    while find_job(context, job.id).running:
        time.sleep(0.05)
    (entry,) = list_models(context)

    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit puts the page there.
    page = AppTest.from_function(threshold_tab, default_timeout=60)
    page.run()
    assert not page.exception
    shown = {metric.label: metric.value for metric in page.metric}

    rows = entry.review.validation
    measured = rows.figures(entry.card.threshold)
    assert measured.caught and measured.missed
    assert shown["Frauds caught"] == f"{measured.recall:.1%}"
    assert shown["Alerts that are fraud"] == f"{measured.precision:.1%}"
    assert shown["False alerts"] == f"{measured.false_alerts:,.0f}"
    fraud = rows.labels == 1
    missed_value = (1 - measured.value_caught) * rows.amounts[fraud].sum()
    assert [value for label, value in shown.items() if "value missed" in label] == [f"{missed_value:,.0f}"]
    assert measured.f1 == max(rows.figures(score).f1 for score in np.unique(rows.probability[fraud]))
