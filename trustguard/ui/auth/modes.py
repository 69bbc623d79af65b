"""Which mode the server is in (local, team or public demo), and so who a visitor is.

Local mode has no sign-in, and cannot tell its owner from a visitor whose proxy adds no header. So it is
chosen only where nothing shows that a team or a demo was meant.
"""

from enum import StrEnum
from pathlib import Path

from platformdirs import user_state_path
from streamlit import config

from trustguard.errors import InputError
from trustguard.services.admin.sign_ins import workspace_has_team
from trustguard.services.context import Actor
from trustguard.ui.auth.local import local_owner
from trustguard.ui.auth.sandbox import demo_visitor
from trustguard.ui.auth.secrets_file import Secrets, read_secrets
from trustguard.ui.auth.sign_in import signed_in_member
from trustguard.ui.auth.uploads import allow_uploads
from trustguard.workspace.settings import Settings, load_settings

WAY_BACK = "To use it alone, with no sign-in, take away any proxy and set TRUSTGUARD_LOCAL to true."


class Mode(StrEnum):
    LOCAL = "local"
    TEAM = "team"
    DEMO = "demo"


def current_actor() -> Actor:
    """The visitor of this page. For anyone who may not enter, the page ends here."""
    match server_mode():
        case Mode.TEAM:
            actor = signed_in_member()
        case Mode.DEMO:
            actor = demo_visitor(load_settings())
        case Mode.LOCAL:
            actor = local_owner()
            _refuse_team_workspace()
            config.set_option("client.showErrorDetails", "full")  # Only the owner is shown a traceback.
    allow_uploads(actor)
    return actor


def server_mode() -> Mode:
    """Settings that are faulty, contradict one another or have gone missing let nobody in."""
    secrets = read_secrets()
    settings = load_settings()
    if is_team(settings, secrets):
        return _remember(Mode.TEAM)
    if settings.demo:
        return _remember(Mode.DEMO)
    if settings.admin:
        raise InputError(
            "TRUSTGUARD_ADMIN is set, but there is no sign-in. Give the server a .streamlit/secrets.toml "
            "with an [auth] section, in the folder that it is started from, or unset TRUSTGUARD_ADMIN."
        )
    for mode, switch in ((Mode.TEAM, "[auth]"), (Mode.DEMO, "TRUSTGUARD_DEMO")):
        if not _marker(mode).exists():
            continue
        if not settings.local:
            raise InputError(
                f"This port has served a {mode}, and {switch} is now missing. Check "
                f".streamlit/secrets.toml in the folder that the server is started from. {WAY_BACK}"
            )
        _marker(mode).unlink(missing_ok=True)
    return Mode.LOCAL


def is_team(settings: Settings, secrets: Secrets) -> bool:
    team = "auth" in secrets
    switches = {"TRUSTGUARD_LOCAL": settings.local, "TRUSTGUARD_DEMO": settings.demo, "[auth]": team}
    chosen = [name for name, on in switches.items() if on]
    if len(chosen) > 1:
        raise InputError(f"{' and '.join(chosen)} exclude one another. Keep only one in the settings.")
    if team and not settings.admin:
        raise InputError("Sign-in needs a first admin. Set TRUSTGUARD_ADMIN to their e-mail address.")
    return team


def _refuse_team_workspace() -> None:
    if not load_settings().local and workspace_has_team():
        raise InputError(
            "This workspace is a team's, but there is no sign-in. Check that .streamlit/secrets.toml, in the "
            f"folder that the server is started from, has an [auth] section. {WAY_BACK}"
        )


def _remember(mode: Mode) -> Mode:
    marker = _marker(mode)
    try:
        if not marker.exists():
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    except OSError as error:
        raise InputError(
            f"The server cannot record that it serves a {mode} ({error.strerror}). "
            "Set XDG_STATE_HOME to a folder that it can write to."
        ) from error
    return mode


def _marker(mode: Mode) -> Path:
    """Named by the port, to which a proxy leads. The secrets may have named the workspace, so not there."""
    port = config.get_option("server.port")
    return user_state_path("trustguard", appauthor=False) / f"{mode}-on-port-{port}"
