"""The demo's two guided paths: a bar above the page that says what to look at, and leads to the next step."""

from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from trustguard.services.context import Context
from trustguard.services.demo.landmarks import landmarks
from trustguard.ui.components.address import go, show_subject, subject
from trustguard.ui.components.session import session
from trustguard.ui.desk.common import enter_desk

GUIDE = "guide"
# Once for each step, when its page has been drawn: scroll to the top, or bring the tabs up to the guide.
_SCROLLER = """
export default function ({ data }) {
  if (window.guideStep === data.step) return;
  window.guideStep = data.step;
  const find = (selector) => document.querySelector(selector);
  const timer = setInterval(() => {
    if (!find(".stApp[data-test-script-state=notRunning]")) return;
    clearInterval(timer);
    const main = find("[data-testid=stMain]"), guide = find(".st-key-guide");
    const tabs = data.toTabs && main.querySelector("[role=tablist]");
    if (!guide || !tabs) return main.scrollTo(0, 0);
    main.scrollBy(0, tabs.getBoundingClientRect().top - guide.getBoundingClientRect().bottom - 8);
  }, 100);
}
"""


@dataclass(frozen=True)
class Step:
    page: str
    words: str
    about: tuple[str, ...] = ()
    """The landmarks that the page opens on."""
    subjects: dict[str, str | None] = field(default_factory=dict)
    in_tabs: bool = False
    """Whether what it speaks of is in the page's tabs, and so may be out of view."""


@dataclass(frozen=True)
class Guide:
    title: str
    icon: str
    purpose: str
    steps: tuple[Step, ...]

    @property
    def needs(self) -> set[str]:
        return {name for step in self.steps for name in step.about}


GUIDES = {
    "fraud": Guide(
        "Follow a SIM-swap",
        "route",
        "For an analyst: from the alert to its reasons, the ring behind it, and a report that cites the law.",
        (
            Step(
                "queue",
                "**The alert.** Each night's payments are scored, and an account's alerts become one case. "
                "In **case {case}**, someone took over a customer's SIM and sent money away.",
                subjects={"view": None},
            ),
            Step(
                "case",
                "**The verdict.** The case gives the chance of fraud, what to do with the payment, "
                "and the main reasons in words.",
                ("case",),
                {"case_tab": None, "alert": None},
            ),
            Step(
                "case",
                "**Why it was flagged.** The waterfall shows how far each fact moved the score. "
                "The timeline shows the payment against the account's usual ones.",
                ("case",),
                {"case_tab": None},
                in_tabs=True,
            ),
            Step(
                "case",
                "**Where the money went.** The payee passes money on within a ring of mule accounts. "
                "Click an account for its profile, or block the whole ring.",
                ("case",),
                {"case_tab": "Network"},
                in_tabs=True,
            ),
            Step(
                "case",
                "**What the bank must do.** The report cites each duty by document and provision. "
                "Download it, then close the case: your decision teaches the next model.",
                ("case",),
                {"case_tab": "Risk report"},
                in_tabs=True,
            ),
        ),
    ),
    "model": Guide(
        "Watch a model and a GAN learn",
        "model_training",
        "For a data scientist: from a bank's export to a tested model, and a finished GAN run to replay.",
        (
            Step(
                "data",
                "**The data.** This is a bank's export, joined with its customers and their logins. "
                "TrustGuard worked out each column's role by itself.",
                ("dataset",),
                {"data_tab": "Roles"},
            ),
            Step(
                "train",
                "**Training.** This finished run made the live model, and tested it on later payments. "
                "Press **Start training** to watch another.",
                ("dataset", "run"),
            ),
            Step(
                "gan",
                "**A GAN learns to make up frauds.** Press **Play**, or drag the slider, to see the made-up "
                "frauds move towards the real ones.",
                ("dataset", "gan_run"),
                {"gan_tab": None},
            ),
            Step(
                "gan",
                "**Does it help?** A model that also learns from made-up frauds is compared with three "
                "simpler ways, on the same real test rows.",
                ("dataset", "gan_run"),
                {"gan_tab": "Does it help?"},
            ),
        ),
    ),
}


def offer_guides(context: Context) -> None:
    """Those that this workspace has all the records for, and whose pages the visitor may open."""
    found = landmarks(context)
    offered = {name: guide for name, guide in GUIDES.items() if guide.needs <= found.keys()}
    if not offered:
        return
    for place, (name, guide) in zip(st.columns(len(offered), border=True), offered.items(), strict=True):
        with place.container(gap="xsmall"):
            st.button(
                guide.title,
                icon=f":material/{guide.icon}:",
                type="primary" if name == "fraud" else "secondary",
                on_click=_go_to_step,
                args=(context, name, 1),
            )
            st.caption(guide.purpose)


def show_guide(context: Context) -> None:
    """The step is in the address, as in `guide=fraud-2`."""
    name, _, asked = (subject(GUIDE) or "").partition("-")
    guide = GUIDES.get(name)
    if name == "fraud":
        enter_desk(context)
    found = landmarks(context) if guide else {}
    numbers = {str(number): number for number in range(1, len(guide.steps) + 1)} if guide else {}
    if not (guide and asked in numbers and guide.needs <= found.keys()) or session().page == "home":
        show_subject(GUIDE, None)
        return
    number, last = numbers[asked], len(guide.steps)
    step = guide.steps[number - 1]
    show_subject(GUIDE, f"{name}-{number}")

    def lead(label: str, to: int, *, primary: bool = False) -> None:
        st.button(
            label,
            type="primary" if primary else "secondary",
            key=f"guide_{label}_{to}",
            on_click=_go_to_step,
            args=(context, name, to),
        )

    st.html(Path(__file__).with_suffix(".css"))
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="guide"):
        scroller = st.components.v2.component("guide_scroller", js=_SCROLLER)
        scroller(key="guide_scroller", data={"step": f"{name}-{number}", "toTabs": step.in_tabs})
        st.markdown(f":gray[{number} of {last}] &ensp;{step.words.format(**found)}", width="stretch")
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", width="content"):
            if session().page != step.page:
                lead("Return to this step", number)
            elif number > 1:
                lead("Previous", number - 1)
            if number < last:
                lead("Next", number + 1, primary=True)
                st.button("End the tour", type="tertiary", on_click=go, kwargs={GUIDE: None})
            else:
                st.button("Finish", type="primary", on_click=go, args=("home",))


def _go_to_step(context: Context, name: str, number: int) -> None:
    step = GUIDES[name].steps[number - 1]
    found = landmarks(context)
    about = {landmark: found.get(landmark) for landmark in step.about}
    go(step.page, **{GUIDE: f"{name}-{number}"}, **about, **step.subjects)
