"""Every control of every page is used, in an empty and in a full workspace. None may end in a traceback."""

import io
import re
import shutil
import sys
import time
from datetime import date

import pytest
from streamlit.runtime.pages_manager import PagesManager
from streamlit.runtime.state.common import TESTING_KEY
from streamlit.testing.v1 import AppTest

from trustguard import shipped
from trustguard.data.simulation.mobile_money import simulate
from trustguard.data.writing import table_bytes
from trustguard.errors import InputError
from trustguard.models.recipes import recipe_named
from trustguard.retrieval import documents
from trustguard.services.admin import team, tokens
from trustguard.services.context import OWNER, Actor, Clearance, Context
from trustguard.services.jobs import runs
from trustguard.services.modelling import registry
from trustguard.services.modelling.datasets import import_upload
from trustguard.services.modelling.gan import start_gan
from trustguard.services.modelling.training import start_training
from trustguard.services.regulations.library import add_document
from trustguard.services.scoring import batches
from trustguard.services.scoring.scorers import list_scorers
from trustguard.ui.auth import access
from trustguard.ui.desk.profile_links import token_of
from trustguard.workspace.folder import close_workspaces, own_workspace

pytestmark = pytest.mark.slow

# The pages that delete what others show come last.
LAST = ("batch", "gan", "models", "data", "home")
PAGES = [*sorted({path.stem for path in (shipped.ROOT / "pages").glob("*.py")} - set(LAST)), *LAST]
ENDS_SOMETHING = re.compile(
    "for good|Remove|Revoke|Forget|Retire|Withdraw|^Uploads$|Close the|Escalate|Take next|^Start$"
)
KINDS = """button button_group checkbox toggle radio selectbox multiselect slider select_slider number_input
    text_input text_area date_input date_time_input file_uploader""".split()  # noqa: SIM905
MONTH = simulate(4_000, seed=5)


def finished(context, job):
    while (job := runs.find_job(context, job.id)).running:
        time.sleep(0.1)
    assert job.state == "done", job.cause
    return job


@pytest.fixture(scope="module")
def full_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("full") / "home"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRUSTGUARD_HOME", str(home))
        context = Context(OWNER, own_workspace())
        dataset = import_upload(context, io.BytesIO(table_bytes(MONTH.head(3_600), "csv")), "month.csv")
        gan = start_gan(context, dataset.id, "default", epochs=20)
        recipes = [recipe_named(hyperparameters={"trees": 20}), recipe_named(model="logistic")]
        for model in finished(context, start_training(context, dataset.id, recipes)).result:
            registry.promote_model(context, model)
        later = table_bytes(MONTH.tail(400), "csv")
        finished(context, batches.start_batch(context, list_scorers(context)[0], "later.csv", later))
        finished(context, gan)
        add_document(context, "policy.txt", b"1. The night desk telephones the customer.")
        team.grant_role(context, "colleague@bank.example", Clearance.ANALYST)
        tokens.create_token(context, "Switch")
    close_workspaces(home)
    return home


class Tour:
    """Uses whichever control has most recently come into view, until a page has none left."""

    def __init__(self, folder, actor):
        shutil.copytree(shipped.ROOT / "pages", folder / "pages")
        (folder / "app.py").write_text(f"{shipped.APP.read_text()}\ndashboard()\n")
        self.app, self.actor = AppTest.from_file(folder / "app.py", default_timeout=120), actor
        self.used, self.errors = set(), []

    def everywhere(self):
        self.run("opening")
        for page in PAGES:
            self.open(page, None)
            tabs = [tab.label for tab in self.app.tabs] if f"{page}_tab" in self.app.session_state else [None]
            for tab in tabs:
                self.use_all(page, tab, last=tab == tabs[-1])
        return {label for _, _, label in self.used}

    def open(self, page, tab):
        self.app.switch_page("pages/audit.py" if page != "audit" else "pages/admin.py")
        self.run("leaving")
        self.app.query_params = {"workspace": "own"} | ({f"{page}_tab": tab} if tab else {})
        if page == "profile":
            self.app.query_params["entity"] = token_of(Context(OWNER, own_workspace()), MONTH["nameDest"][-1])
        self.app.switch_page(f"pages/{page}.py")
        self.run(f"opening {page}, {tab}")

    def use_all(self, page, tab, last):
        if tab:
            self.open(page, tab)
        seen = {}
        while waiting := self.waiting(page, last):
            turn = len(self.used)
            name = max(
                waiting, key=lambda name: (not ENDS_SOMETHING.search(name[2]), seen.setdefault(name, turn))
            )
            self.used.add(name)
            use(waiting[name])
            self.run(name)
            state = self.app.session_state["trustguard_session"]
            if state.page != page or state.visitor[-1] != "own":
                self.open(page, tab)
        context = Context(OWNER, own_workspace())
        for job in runs.list_jobs(context):
            runs.stop_job(context, job.id)

    def waiting(self, page, last):
        controls = {
            (page, kind, re.sub(r"\d+", "#", control.label)): control
            for kind in KINDS
            for control in self.app.get(kind)
            if not control.disabled and control.label not in ("Workspace", "Search anyone")
        }
        return {
            name: control
            for name, control in controls.items()
            if name not in self.used and (last or not ENDS_SOMETHING.search(name[2]))
        }

    def run(self, step):
        self.app.run()
        assert not self.app.exception, step  # The traceback is in the captured output.
        self.errors += [(step, error.value) for error in self.app.error]


def use(control):
    """Give it another value than it has."""
    match control.type:
        case "button":
            control.click()
        case "checkbox" | "toggle":
            control.set_value(not control.value)
        case "selectbox" | "radio" | "button_group" | "multiselect" | "select_slider":
            choose_another(control)
        case "slider":
            control.set_value(type(control.value)(control.max))
        case "number_input":
            control.set_value(control.value + control.step if control.value else control.min or 1)
        case "text_input" | "text_area":
            control.set_value("Some *words*")
        case "date_input":
            control.set_value((date.today(),) if control.is_range else date.today())
        case "date_time_input":
            control.set_value(None)
        case "file_uploader":
            control.set_value(
                (f"junk{control.allowed_type[0]}", b"\x00 no table", "application/octet-stream")
            )


def choose_another(control):
    """AppTest knows the options only by their labels, and would format a label again."""
    several = isinstance(control.value, list)
    held = control.value if several else [] if control.value is None else [control.value]
    shown = {str(control.format_func(value)) for value in held}
    others = [option for option in control.options if option not in shown]
    if others and not control.form_id:  # In a form, a choice runs nothing.
        control.root.session_state[TESTING_KEY][control.id] = str
        control.set_value([others[-1]] if several else others[-1])


@pytest.fixture
def tour(tmp_path, monkeypatch):
    def refuse(edition):
        raise InputError("No test reaches an issuer's site.")

    def start(actor):
        monkeypatch.setattr(access, "current_actor", lambda: actor)
        return Tour(tmp_path, actor)

    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit puts the page there.
    monkeypatch.setattr(PagesManager, "is_pages_directory_enabled", False)  # As under `st.App`.
    monkeypatch.setattr(documents, "download", refuse)
    return start


def test_in_an_empty_workspace(tour):
    assert {"See it in the demo", "Try it in the demo", "Take next", "Make a token"} <= tour(
        OWNER
    ).everywhere()


def test_in_a_full_workspace(tour, full_home, home):
    shutil.copytree(full_home, home)
    expected = {
        "Close the case",
        "Use this threshold",
        "Roll back to v#",
        "Get the verdict",
        "Forget it",
        "Withdraw the upload",
        "PDF",
    }
    assert expected - tour(OWNER).everywhere() == set()


def test_an_analyst_is_offered_nothing_that_their_role_refuses(tour, full_home, home):
    shutil.copytree(full_home, home)
    visit = tour(Actor("Sana", Clearance.ANALYST))
    used = visit.everywhere()
    assert "Close the case" in used and not {"Promote", "Start training", "Save and switch on"} & used
    refused = [step for step, error in visit.errors if "role" in error and isinstance(step, tuple)]
    assert refused == []
