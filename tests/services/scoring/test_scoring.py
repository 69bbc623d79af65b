import io
import re
import subprocess
import sys
import zipfile
from dataclasses import replace

import polars as pl
import pytest

from trustguard import shipped
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.data.writing import table_bytes
from trustguard.demo import demo_transactions
from trustguard.desk.evidence import keep_model
from trustguard.desk.queue import Search, View
from trustguard.errors import InputError
from trustguard.models.training import train
from trustguard.progress import silent
from trustguard.scoring.scores import score
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import OWNER, owner_context
from trustguard.services.desk.queue import find_cases
from trustguard.services.history import fill_history
from trustguard.services.jobs.runs import Run
from trustguard.services.products import list_products
from trustguard.services.scoring.batches import UPLOAD, BatchRun, batch_job, sample_rows, template
from trustguard.services.scoring.scorers import list_scorers
from trustguard.services.scoring.what_if import NUMBER, browse, dataset_row, examples, try_transaction
from trustguard.services.uploads import list_uploads
from trustguard.ui.scoring.waterfall import waterfall
from trustguard.workspace import audit, datasets, jobs, registry
from trustguard.workspace.database import new_id

TRAFFIC = simulate(8_000, seed=3)
EARLIER, LATER = TRAFFIC.head(7_000), TRAFFIC.tail(1_000)
SCHEMA = replace(simulated_schema(), simulated=False)


@pytest.fixture(scope="module")
def bundle():
    return train(EARLIER, schema=SCHEMA)


@pytest.fixture
def scorer(bundle):
    """A model of the user's own, live, with its dataset and history."""
    context = owner_context()
    dataset = datasets.write(context.workspace, "Wallets", EARLIER, SCHEMA)
    model = registry.write(
        context.workspace, "Mine", bundle.to_bytes(), product="bank", dataset_id=dataset.id
    )
    with context.workspace.writing() as connection:
        datasets.add(connection, dataset)
        registry.promote(connection, registry.add(connection, model).id, actor="owner")
    fill_history(context, "bank", "past", EARLIER, SCHEMA)
    return list_scorers(context)[0]


def run_batch(scorer, frame, record=True, progress=silent, **more):
    """The job's own function, without the second that a worker takes to start."""
    context, job_id = owner_context(), new_id()
    folder = jobs.folder_of(context.workspace, job_id)
    folder.mkdir(parents=True)
    (folder / UPLOAD).write_bytes(frame.encode() if isinstance(frame, str) else table_bytes(frame, "csv"))
    settings = {"name": "file.csv", "model": scorer.name, "product": scorer.product, "record": record}
    settings |= {"bundle": keep_model(context.workspace, scorer.bundle), **more}
    with context.workspace.writing() as connection:
        jobs.add(connection, id=job_id, actor="owner", pid=0, kind="batch_job", title="", arguments=settings)
    batch_job(Run(job_id, context, folder, progress), **settings)
    return BatchRun(context, jobs.get(context.workspace, job_id))


def probabilities(batch):
    return pl.read_parquet(io.BytesIO(batch.export("parquet")))["fraud_probability"].to_list()


def test_a_stored_row_scores_with_the_ledger_as_in_its_whole_dataset_and_nothing_is_written(scorer):
    context, whole = owner_context(), score(scorer.bundle, EARLIER)
    written = audit.latest(context.workspace)
    frauds = browse(scorer.dataset, scorer.bundle, first=3_000, frauds_only=True)[NUMBER]
    assert (frauds - 1).to_list() == [row for row in (EARLIER["isFraud"] == 1).arg_true() if row >= 2_999][
        :100
    ]
    for number in [1, 7_000, *frauds.tail(8)]:
        tried = try_transaction(context, scorer, dataset_row(scorer.dataset, number, scorer.bundle).row)
        assert tried.probability == pytest.approx(whole["fraud_probability"][number - 1])
        assert tried.history_rows == whole["history_rows"][number - 1]
    assert audit.latest(context.workspace) == written


def test_a_row_moved_to_a_later_hour_is_not_its_own_history(scorer):
    context, row = owner_context(), dataset_row(scorer.dataset, 7_000, scorer.bundle).row
    later = row | {"step": row["step"] + 1}
    as_edit = try_transaction(context, scorer, later, instead_of=row)
    assert as_edit.history_rows == try_transaction(context, scorer, later).history_rows - 1


def test_overlapping_files_score_as_one_and_rows_are_explained_as_they_were_scored(scorer):
    expected = score(scorer.bundle, TRAFFIC)["fraud_probability"].tail(1_000).to_list()
    assert run_batch(scorer, LATER.head(600)).summary.recorded.added == 600
    batch = run_batch(scorer, LATER.tail(700))
    assert batch.summary.recorded.added == 400
    assert probabilities(batch) == pytest.approx(expected[300:])

    run_batch(scorer, LATER.with_columns(pl.col("step") - 1))
    for number in [1, 700, *batch.listed()[NUMBER].head(5)]:
        assert batch.explain(number).probability == pytest.approx(expected[299 + number])
    assert batch.listed()["fraud_probability"][0] == pytest.approx(max(expected[300:]))
    assert batch.summary.alerts == sum(value >= scorer.bundle.threshold for value in expected[300:])
    assert batch.figures().frauds == batch.summary.labelled_frauds == LATER.tail(700)["isFraud"].sum()
    assert batch.figures(legit_weight=10).fraud_rate < batch.figures().fraud_rate / 5
    with pytest.raises(InputError, match="from 1 to 700"):
        batch.explain(701)


def test_the_template_and_the_sample_can_be_uploaded_as_they_are(scorer):
    context = owner_context()
    for offered in (template(scorer.bundle), sample_rows(context, scorer)):
        summary = run_batch(scorer, offered, record=False).summary
        assert (summary.rows, summary.doubtful, summary.recorded) == (offered.height, 0, None)


def test_an_empty_workspace_borrows_the_demo_and_keeps_none_of_it():
    context = owner_context()
    [borrowed] = list_scorers(context)
    found = {
        example.name: try_transaction(context, borrowed, example.row)
        for example in examples(context, borrowed)
    }
    assert found["Likely fraud"].alert and not found["Ordinary"].alert
    assert found["Ordinary"].schema.simulated and found["Ordinary"].history_rows

    assert run_batch(borrowed, LATER).summary.recorded is None
    assert list_products(context) == datasets.listed(context.workspace) == []
    demo = enter_workspace(OWNER, demo=True)
    assert [product.transactions for product in list_products(demo)] == [demo_transactions().height]


def test_a_deployed_bundle_is_offered_and_has_examples_without_any_dataset(bundle, tmp_path, monkeypatch):
    bundle.save(tmp_path / "models" / "wallets.tgm")
    monkeypatch.setattr(shipped, "MODELS", tmp_path / "models")
    context = owner_context()
    deployed = list_scorers(context)[0]
    assert deployed.name == "wallets (deployed)"
    assert try_transaction(context, deployed, examples(context, deployed)[0].row).history_rows == 0


@pytest.mark.parametrize("bars", [3, 10, 500])
def test_the_waterfall_runs_from_the_base_to_the_output(scorer, bars):
    context = owner_context()
    explanation = try_transaction(context, scorer, examples(context, scorer)[0].row)
    drawn = waterfall(explanation, bars=bars)
    closed, opened = re.sub("</summary>.*</details>", "", drawn), re.sub("<summary.*</summary>", "", drawn)
    facts = sum(part.shap != 0 for part in explanation.contributions)
    for html, count in ((closed, min(bars, facts)), (opened, facts)):
        base, *effects, output = map(float, re.findall('"tg-effect">(.*?)<', html.replace("−", "-")))
        assert len(effects) == count
        assert (base, output) == pytest.approx((explanation.base, explanation.output), abs=0.005)
        assert base + sum(effects) == pytest.approx(output, abs=0.005 * (count + 2))


def test_a_batch_explains_a_model_with_an_input_named_like_a_result(scorer, tmp_path):
    rows = TRAFFIC.with_columns(alert=(pl.col("amount") > 5_000).cast(pl.Int8))
    train(rows, hyperparameters={"trees": 10}).save(tmp_path / "own.tgm")
    batch = run_batch(replace(scorer, path=tmp_path / "own.tgm"), rows.tail(300), record=False)
    number = rows.tail(300)["alert"].arg_max() + 1
    assert batch.explain(number).transaction["alert"] == 1


def test_a_burst_of_unlabelled_fraud_is_filed_at_once(scorer):
    burst = (
        TRAFFIC.filter(isFraud=1).with_columns(pl.col("step") + 720, pl.col("nameDest") + "1").drop("isFraud")
    )
    summary = run_batch(scorer, burst).summary
    assert summary.queue.new == summary.alerts >= 20


def test_a_balanced_extract_is_scored_but_filed_only_on_the_users_word(scorer):
    extract = TRAFFIC.group_by("isFraud").tail(100).with_columns(pl.col("step") + 720)
    held = list_products(owner_context())
    summary = run_batch(scorer, extract).summary
    assert summary.alerts and summary.queue is None and "as in a sample" in summary.kept_out
    assert list_products(owner_context()) == held
    assert run_batch(scorer, extract, vouched=True).summary.recorded.added == 200


def test_a_simulated_file_stays_out_of_a_ledger_of_real_accounts(scorer):
    real = LATER.with_columns(nameOrig=pl.format("C{}", pl.col("nameOrig").hash() % 10**9 + 10**9))
    scorer = replace(scorer, product="real")
    assert run_batch(scorer, real).summary.recorded.added == 1_000
    summary = run_batch(scorer, simulate(300, seed=8)).summary
    assert summary.recorded is None and "simulator" in summary.kept_out


def test_a_batch_names_lines_reports_unread_labels_and_exports_numbers(scorer):
    rows = LATER.head(30).with_columns(pl.col("amount", "isFraud").cast(pl.String).str.replace(r"\.", ","))
    rows[2, "isFraud"], rows[20, "amount"] = "maybe", "lots"
    header, *lines = rows.write_csv(separator=";").splitlines()
    batch = run_batch(scorer, "\n".join(["Wallets", header, *lines[:10], header, *lines[10:]]), record=False)

    assert batch.origin.skipped == "Skipped line 1 (above the header) and line 13 (the header again)."
    assert (batch.summary.unread_labels, batch.summary.unscored, batch.summary.labelled) == (1, 1, 28)
    doubtful = dict(batch.listed(doubtful=True).select(NUMBER, "problem").rows())
    assert "'isFraud' holds 'maybe'" in doubtful[3] and batch.row_name(3) == "Line 5"
    with pytest.raises(InputError, match="Line 24 was not scored"):
        batch.explain(batch.number_at(24))
    with pytest.raises(InputError, match="No transaction starts on line 13"):
        batch.number_at(13)
    sheet = zipfile.ZipFile(io.BytesIO(batch.export("xlsx"))).read("xl/worksheets/sheet1.xml").decode()
    assert f'<c r="C2"><v>{LATER["amount"][0]:.16G}</v>' in sheet and "<t>lots</t>" in sheet


KILLED_BEFORE_THE_COMMIT = """
import os
from tests.services.scoring.test_scoring import LATER, jobs, list_scorers, owner_context, run_batch

jobs.end = lambda *_, **__: os._exit(9)
run_batch(list_scorers(owner_context())[0], LATER)
"""


@pytest.mark.parametrize("ending", ["stopped", "killed"])
def test_a_batch_that_is_cut_short_at_its_last_step_leaves_nothing(scorer, ending):
    context = owner_context()

    def recorded():
        every = find_cases(context, Search(view=View.ALL))
        return list_products(context), list_uploads(context), every.total, audit.latest(context.workspace)

    def stop(stage, *_, **__):
        if stage == "Recording":
            with context.workspace.writing() as connection:
                jobs.end(connection, jobs.listed(context.workspace)[0].id, jobs.JobState.STOPPED)

    before = recorded()
    if ending == "killed":
        assert subprocess.run([sys.executable, "-c", KILLED_BEFORE_THE_COMMIT]).returncode == 9
    else:
        with pytest.raises(InputError, match="stopped"):
            run_batch(scorer, LATER, progress=stop)
    assert recorded() == before
    summary = run_batch(scorer, LATER).summary
    assert summary.recorded.added == LATER.height and summary.queue.new == summary.alerts > 0
