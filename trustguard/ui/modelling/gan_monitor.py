"""Watching a GAN: the two networks, and its training as it happens or replayed."""

import streamlit as st

from trustguard.balancing.gan.recipes import Architecture, GanRecipe, Layer
from trustguard.balancing.gan.training import RunInfo
from trustguard.services.context import Context
from trustguard.services.jobs.runs import clearance_over
from trustguard.services.modelling.gan import TrainingHistory, finish_early, history_of
from trustguard.ui.components.actions import Action
from trustguard.ui.components.theme import show_chart
from trustguard.ui.components.widgets import plain
from trustguard.ui.modelling import gan_charts
from trustguard.workspace.jobs import Job

_ABOUT = {
    "default": "Sees each number by its rank, and is told which kind of fraud to make. A gradient penalty, "
    "blurred inputs and averaged weights keep it steady.",
    "ffd": "The published card-fraud GAN, layer for layer. It sees standardised numbers and trains for "
    "1,000 epochs with Adam and binary cross-entropy.",
}
_ACTIVATIONS = {"relu": "ReLU", "leaky relu": "leaky ReLU", "linear": "linear", "sigmoid": "sigmoid"}


def show_architectures(recipe: GanRecipe, run_info: RunInfo | None = None) -> None:
    """The widths that depend on the data are known once a run has opened."""
    networks = run_info.architectures if run_info else recipe.architectures(0, 0)
    kind = "" if recipe.published else " and a kind of fraud"
    ends = [
        ("Generator", f"Noise{kind}", "A made-up fraud"),
        ("Discriminator", f"A fraud{kind}", "Real or made up?"),
    ]
    st.caption(_ABOUT[recipe.name])
    for place, (column, (title, taken, given)) in enumerate(zip(st.columns(2), ends, strict=True)):
        network = networks[place]
        size = f" :gray[· {run_info.parameters[place]:,} parameters]" if run_info else ""
        with column.container(border=True, height="stretch", gap="xsmall"):
            st.markdown(f"**{title}**{size}")
            st.markdown(f":gray-badge[{taken}]" + (f" :gray[{network.inputs} numbers]" if run_info else ""))
            for line in _layer_lines(network):
                st.markdown(f":gray[:material/arrow_downward:] {line}")
            st.markdown(f":gray-badge[{given}]")


def watch(context: Context, job: Job) -> None:
    history = history_of(job)
    if history is None:
        return
    latest = next((frame for frame in reversed(history.frames) if frame.fidelity), history.frames[0])
    with st.container(horizontal=True, vertical_alignment="center"):
        Action(context, clearance_over(context, job), on=job.id).button(
            "Finish now and keep the best",
            lambda: finish_early(context, job),
            "It ends at the next checkpoint.",
        )
        if latest.faults:
            st.markdown(
                f":orange[:material/warning: Epoch {latest.epoch:,}. {plain(' '.join(latest.faults))}]"
            )
    show_history(history, history.run_info.epochs, key=f"live_{job.id}", live=True)


def show_history(history: TrainingHistory, epoch: int, *, key: str, live: bool = False) -> None:
    """The run at `epoch`, or where the slider is put. Past the latest frame, it follows the run."""
    left, right = st.columns([5, 4], gap="medium")
    with left.container(gap=None):
        picture, stride = st.container(), history.frames[0].epoch
        last = history.run_info.epochs if live else history.frames[-1].epoch
        if last > stride:
            epoch = st.slider("Replay epoch", stride, last, epoch, stride, key=f"{key}_epoch")
        frame = min(history.frames, key=lambda frame: abs(frame.epoch - epoch))
        scatter = gan_charts.scatter_chart(history.run_info, frame)
        with picture:
            show_chart(
                scatter if live else gan_charts.playable(scatter, history), key="gan_scatter", height=330
            )
    with right.container(gap=None):
        show_chart(gan_charts.losses_chart(history, frame.epoch), key="gan_losses", height=215)
        show_chart(gan_charts.accuracy_chart(history, frame.epoch), key="gan_accuracy", height=185)
    st.caption(
        f"Losses say little about a GAN. These compare its rows with {history.run_info.held:,} real frauds "
        "that it does not learn from."
    )
    figures = gan_charts.fidelity_charts(history, frame.epoch)
    for place, (column, figure) in enumerate(zip(st.columns(len(figures)), figures, strict=True)):
        with column:
            show_chart(figure, key=f"gan_fidelity_{place}", height=200)
    measured = [(abs(f.epoch - frame.epoch), f.epoch, f.fidelity) for f in history.frames if f.fidelity]
    if measured:
        show_chart(gan_charts.ks_chart(min(measured)[2]), key="gan_ks", height=290)


def _layer_lines(network: Architecture) -> list[str]:
    def line(layer: Layer) -> str:
        units = f"Dense {layer.units}" if layer.units else "Dense, as wide as the data"
        return f"{units}, {_ACTIVATIONS[layer.activation]}{', batch normalisation' * layer.normalised}"

    return [line(layer) for layer in network.layers]
