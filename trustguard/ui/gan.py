"""The GAN page's parts: starting a run, and what a finished one has to say."""

from functools import partial

import polars as pl
import streamlit as st

from trustguard.balancing.gan.recipes import GAN_RECIPES, GanRecipe, gan_recipe
from trustguard.balancing.gan.synthesis import USUAL_ROWS
from trustguard.data.writing import table_bytes
from trustguard.models.gan_verdict import GanVerdict
from trustguard.services.context import Context
from trustguard.services.gan import Film, GanRun, film_of, start_gan, verdict_of
from trustguard.services.jobs import delete_job
from trustguard.ui.gan_charts import COLOURS, verdict_chart
from trustguard.ui.gan_monitor import show_architectures, show_film, watch
from trustguard.ui.jobs import show_job
from trustguard.ui.profile_charts import distribution_chart
from trustguard.ui.theme import show_chart
from trustguard.ui.training import run_words
from trustguard.ui.widgets import attempt, plain
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.jobs import Job, State

_RECIPE_TITLES = {"default": "Default", "ffd": "ffd (published)"}
_MOST_ROWS = 1_000_000
_PREVIEWED_ROWS = 100
_FEATURES_AT_FIRST = 6


def offer_start(context: Context, dataset: Dataset, *, busy: bool) -> GanRecipe:
    name = st.segmented_control(
        "Recipe",
        GAN_RECIPES,
        default="default",
        format_func=_RECIPE_TITLES.__getitem__,
        required=True,
        label_visibility="collapsed",
    )
    recipe = gan_recipe(name)
    with st.popover("Settings", icon=":material/tune:"):
        epochs = st.number_input(
            "Epochs", 1, recipe.most_epochs, recipe.epochs, 100, placeholder="To suit the data"
        )
        seed = st.number_input("Seed", 0, 2**31 - 1, 0)
    if st.button("Start", type="primary", icon=":material/play_arrow:", disabled=busy):
        with attempt():
            start_gan(context, dataset.id, name, epochs=epochs, seed=seed)
            st.rerun()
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
        return runs[0]
    by_id = {job.id: job for job in runs}
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = st.selectbox(
            "Run",
            by_id,
            format_func=lambda key: run_words(by_id[key]),
            key=f"gan_run_{runs[0].id}_{len(runs)}",
            label_visibility="collapsed",
            width=560,
        )
        if st.button("Delete", icon=":material/delete:", help="Deletes this run and its generator."):
            with attempt():
                delete_job(context, chosen)
                st.rerun()
    return by_id[chosen]


def show_run(context: Context, job: Job, chosen: GanRecipe) -> None:
    show_job(context, job, live=partial(watch, context))
    film = film_of(job) if job.state is State.DONE else None
    if film is None:
        show_architectures(gan_recipe(job.arguments["recipe"]) if job.running else chosen)
        return
    run = GanRun(context, job)
    _show_summary(run, film)
    views = {
        "Training": partial(_replay, run, film),
        "Distributions": partial(_show_distributions, run),
        "Does it help?": partial(_show_verdict, run),
        "Generate": partial(_offer_rows, run),
        "Networks": partial(show_architectures, gan_recipe(job.arguments["recipe"]), film.opening),
    }
    for tab, view in zip(
        st.tabs(list(views), key="gan_view", on_change="rerun"), views.values(), strict=True
    ):
        if tab.open:
            with tab, attempt():
                view()


def _show_summary(run: GanRun, film: Film) -> None:
    fidelity = run.kept.fidelity
    ease = "hard" if fidelity.detection <= 0.75 else "possible" if fidelity.detection <= 0.9 else "easy"
    st.markdown(
        f"**The generated frauds are {ease} to tell from real ones.** "
        f"Detection AUC {fidelity.detection:.2f}, mean KS {fidelity.mean_ks:.2f}, "
        f"distance {fidelity.distance:.2f}. :gray[Kept epoch {run.kept.epoch:,} of "
        f"{film.frames[-1].epoch:,}, learnt from {film.opening.learnt:,} frauds.]",
        help="Detection is how well a random forest tells generated from held-out frauds: 0.5 is guessing. "
        "KS is the widest gap between a feature's real and generated distributions. Distance is how far "
        "generated rows lie from the training rows, where new real frauds lie at 1. The checkpoint was "
        "chosen by these figures, so they flatter it a little.",
    )
    for fault in fidelity.faults:
        st.warning(plain(fault), icon=":material/warning:")


@st.fragment
def _replay(run: GanRun, film: Film) -> None:
    show_film(film, run.kept.epoch, key=f"replay_{run.job.id}")
    troubled = [frame for frame in film.frames if frame.faults]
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
    if st.button("Ask again" if answered else "Get the verdict", type="secondary" if answered else "primary"):
        run.start_verdict()
        st.rerun()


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
    preview = run.generate(_PREVIEWED_ROWS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input("Rows", 1, _MOST_ROWS, USUAL_ROWS, 1000, width=200)
        for label, suffix in {"CSV": "csv", "Parquet": "parquet", "Excel": "xlsx"}.items():
            st.download_button(
                label,
                partial(_file, run, count, suffix),
                f"generated-frauds.{suffix}",
                icon=":material/download:",
                on_click="ignore",
            )
    st.caption("Some examples, in the dataset's own columns. Identifiers, names and addresses are stand-ins.")
    st.dataframe(preview, hide_index=True, height=320)


def _file(run: GanRun, count: int, suffix: str) -> bytes:
    return table_bytes(run.generate(count), suffix)
