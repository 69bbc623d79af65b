"""The GAN page's parts: starting a run, and what a finished one has to say."""

from functools import partial

import polars as pl
import streamlit as st

from trustguard.balancing.gan.recipes import GAN_RECIPES, GanRecipe, gan_recipe
from trustguard.balancing.gan.synthesis import USUAL_ROWS
from trustguard.data.writing import table_bytes
from trustguard.models.evaluation.gan_verdict import GanVerdict
from trustguard.services.context import Clearance, Context
from trustguard.services.jobs.runs import clearance_over, delete_job
from trustguard.services.modelling.gan import GanRun, TrainingHistory, history_of, start_gan, verdict_of
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go, show_subject, show_tabs
from trustguard.ui.components.fields import remembered
from trustguard.ui.components.jobs import choose_run, show_job, started_at
from trustguard.ui.components.theme import show_chart
from trustguard.ui.components.widgets import attempt, plain
from trustguard.ui.modelling.gan_charts import COLOURS, verdict_chart
from trustguard.ui.modelling.gan_monitor import show_architectures, show_history, watch
from trustguard.ui.modelling.profile_charts import distribution_chart
from trustguard.ui.modelling.recipe_form import GAN_TITLES, MAX_SEED
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.jobs import Job, JobState

_MAX_ROWS = 1_000_000
_PREVIEWED_ROWS = 100
_FEATURES_AT_FIRST = 6


def offer_start(context: Context, dataset: Dataset, *, busy: bool) -> GanRecipe:
    name = remembered(
        st.segmented_control,
        "Recipe",
        GAN_RECIPES,
        name=("gan", "recipe"),
        default="default",
        format_func=GAN_TITLES.__getitem__,
        required=True,
        label_visibility="collapsed",
    )
    recipe = gan_recipe(name)
    with st.popover("Settings", icon=":material/tune:"):
        epochs = remembered(
            st.number_input,
            "Epochs",
            name=("gan", name, "epochs"),
            default=recipe.epochs or 0,
            min_value=0,
            max_value=recipe.max_epochs,
            step=100,
            help="0 lets the recipe choose.",
        )
        seed = remembered(
            st.number_input, "Seed", name=("gan", "seed"), default=0, min_value=0, max_value=MAX_SEED
        )
    Action(context, Clearance.SCIENTIST).button(
        "Start",
        lambda: go(gan_run=start_gan(context, dataset.id, name, epochs=epochs or None, seed=seed).id),
        type="primary",
        icon=":material/play_arrow:",
        disabled=busy,
    )
    return recipe


def show_introduction(recipe: GanRecipe) -> None:
    st.markdown(
        "Two networks compete: one makes up frauds, the other tells them from real ones. Press **Start** to "
        "watch the made-up frauds converge on the real, then find out whether they help a model."
    )
    show_architectures(recipe)


def choose_gan_run(context: Context, runs: list[Job]) -> Job:
    """One that is going has the page to itself."""
    if runs[0].running:
        show_subject("gan_run", runs[0].id)
        return runs[0]

    def delete() -> None:
        delete_job(context, job.id)
        go(gan_run=None)

    with st.container(horizontal=True, vertical_alignment="center"):
        job = choose_run("gan_run", runs, label_visibility="collapsed")
        Action(context, clearance_over(context, job), on=job.id).confirmed(
            "Delete",
            f"Delete **{plain(job.title)}** of {plain(started_at(job))}, with its generator?",
            "Delete for good",
            delete,
            "Deleted.",
            icon=":material/delete:",
        )
    return job


def show_run(context: Context, job: Job, chosen: GanRecipe) -> None:
    show_job(context, job, live=partial(watch, context))
    history = history_of(job) if job.state is JobState.DONE else None
    if history is None:
        show_architectures(gan_recipe(job.arguments["recipe"]) if job.running else chosen)
        return
    run = GanRun(context, job)
    _show_summary(run, history)
    views = {
        "Training": partial(_replay, run, history),
        "Distributions": partial(_show_distributions, run),
        "Does it help?": partial(_show_verdict, run),
        "Generate": partial(_offer_rows, run),
        "Networks": partial(show_architectures, gan_recipe(job.arguments["recipe"]), history.run_info),
    }
    show_tabs(views)


def _show_summary(run: GanRun, history: TrainingHistory) -> None:
    fidelity = run.kept.fidelity
    ease = "hard" if fidelity.detection <= 0.75 else "possible" if fidelity.detection <= 0.9 else "easy"
    st.markdown(
        f"**The generated frauds are {ease} to tell from real ones.** "
        f"Detection AUC {fidelity.detection:.2f}, mean KS {fidelity.mean_ks:.2f}, "
        f"distance {fidelity.distance:.2f}. :gray[Kept epoch {run.kept.epoch:,} of "
        f"{history.frames[-1].epoch:,}, learnt from {history.run_info.learnt:,} frauds.]",
        help="Detection is how well a random forest tells generated from held-out frauds: 0.5 is guessing. "
        "KS is the widest gap between a feature's real and generated distributions. Distance is how far "
        "generated rows lie from the training rows, where new real frauds lie at 1. The checkpoint was "
        "chosen by these figures, so they flatter it a little.",
    )
    if run.outdated:
        st.warning(
            "The dataset's roles or settings have been changed since this run. All that it shows, its "
            "verdict included, is about the earlier ones. Start a new run for the dataset as it is.",
            icon=":material/history:",
        )
    for fault in fidelity.faults:
        st.warning(plain(fault), icon=":material/warning:")


@st.fragment
def _replay(run: GanRun, history: TrainingHistory) -> None:
    show_history(history, run.kept.epoch, key=f"replay_{run.job.id}")
    troubled = [frame for frame in history.frames if frame.faults]
    if troubled:
        with st.expander(f"Checkpoints with mode collapse or copying: {len(troubled)}"):
            for frame in troubled:
                st.markdown(f"Epoch {frame.epoch:,}. {plain(' '.join(frame.faults))}")


def _show_distributions(run: GanRun) -> None:
    overlays, gaps = run.kept.distributions, run.kept.fidelity.ks
    names = sorted(overlays, key=lambda name: -gaps[name])
    shown = st.multiselect(
        "Features, worst match first", names, names[:_FEATURES_AT_FIRST], key=f"shown_{run.job.id}"
    )
    columns = st.columns(3)
    for place, name in enumerate(shown):
        figure = distribution_chart(overlays[name], f"{name} (KS {gaps[name]:.2f})", COLOURS)
        with columns[place % len(columns)]:
            show_chart(figure.update_yaxes(title=None), key=f"gan_overlay_{place}", height=230)


def _show_verdict(run: GanRun) -> None:
    job = run.latest_verdict()
    if job:
        show_job(run.context, job)
    if job and job.result:
        _show_comparison(verdict_of(job))
    if job and job.running:
        return
    st.caption(
        "Trains the default classifier with no balancing, class weights, SMOTE and a GAN of this recipe, "
        "which learns afresh inside the training fold. All four score the same real test rows."
    )
    answered = bool(job and job.result)
    if run.dataset is None or run.outdated:
        st.info("A new verdict needs this run's dataset as it was. Start a new run, and ask there.")
        return
    Action(run.context, Clearance.SCIENTIST, on=run.job.id).button(
        "Ask again" if answered else "Get the verdict",
        run.start_verdict,
        type="secondary" if answered else "primary",
    )


def _show_comparison(verdict: GanVerdict) -> None:
    st.subheader(verdict.headline, anchor=False)
    st.markdown("\n".join(f"- {reason}" for reason in verdict.reasons))
    table, chart = st.columns(2, gap="medium")
    methods = {rival.name: rival.test for rival in verdict.rivals} | {"GAN": verdict.gan}
    rows = [
        {
            "Method": name,
            "AP": f"{figures.ap:.3f}",
            "95% interval": "{:.3f} to {:.3f}".format(*figures.ap_interval),
            "Precision": f"{figures.precision:.1%}",
            "Recall": f"{figures.recall:.1%}",
        }
        for name, figures in methods.items()
    ]
    table.dataframe(pl.DataFrame(rows), hide_index=True)
    with chart:
        show_chart(verdict_chart(verdict), key="gan_verdict", height=190)


def _offer_rows(run: GanRun) -> None:
    if run.context.actor.clearance < Clearance.SCIENTIST:
        st.info("Generating rows needs the scientist role.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = remembered(
            st.number_input,
            "Rows",
            name=("gan", "rows"),
            default=USUAL_ROWS,
            min_value=1,
            max_value=_MAX_ROWS,
            step=1000,
            width=200,
        )
        for label, suffix in {"CSV": "csv", "Parquet": "parquet", "Excel": "xlsx"}.items():
            Action(run.context, Clearance.SCIENTIST, on=run.job.id).download(
                label, f"generated-frauds.{suffix}", partial(_file, run, count, suffix)
            )
    st.caption("Some examples, in the dataset's own columns. Identifiers, names and addresses are stand-ins.")
    with attempt():
        st.dataframe(run.generate(_PREVIEWED_ROWS), hide_index=True, height=320)


def _file(run: GanRun, count: int, suffix: str) -> bytes:
    return table_bytes(run.generate(count), suffix)
