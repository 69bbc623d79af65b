"""What a deployment can set, each through an environment variable that starts with TRUSTGUARD_."""

from datetime import date
from pathlib import Path

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from trustguard import shipped
from trustguard.errors import InputError
from trustguard.reports import DEFAULT_LLM


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRUSTGUARD_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("trustguard", appauthor=False))
    """The user's own workspace. The demo workspace is the folder `demo` inside it."""

    database_url: SecretStr | None = None
    """PostgreSQL, in place of SQLite, for the workspace at `home` and no other."""

    source_url: SecretStr | None = None
    """The database that `ingest --query` and `labels --query` read, where `--database` names none."""
    app_url: str | None = None
    """Where people reach the dashboard, for the links in notifications."""

    regulations: Path = shipped.REGULATIONS
    """The folder with the catalogue, the digest and any documents dropped beside them."""
    llm_writer: bool = False
    """Whether a language model words the reports. A key in the environment does not switch it on."""
    llm_notes: bool = False
    """Whether that model also reads analysts' notes, which may hold names."""
    llm_model: str = DEFAULT_LLM
    llm_base_url: str | None = None
    """An OpenAI-compatible server to use in place of OpenAI's."""
    llm_timeout: float = Field(default=30.0, gt=0)
    """Seconds."""
    ctr_threshold: float | None = Field(default=None, gt=0)
    """Rupees of cash above which the institution files a currency transaction report."""
    ctr_threshold_date: date | None = None
    """When that amount was last confirmed."""

    admin: str = ""
    """The e-mail address of a team's first admin."""
    local: bool = False
    """Whether to run with no sign-in where a team or a public demo was served before."""
    demo: bool = False
    """Whether this is a public demo, with no owner and a sandbox for each visitor."""
    sandboxes: Path = Field(default_factory=lambda: user_cache_path("trustguard", False) / "sandboxes")
    demo_bank: bool = True
    """Whether a new demo workspace has the simulated bank. Without it, the demo is mobile money alone."""
    demo_llm: bool = False
    """Whether the demo's visitors may use the language model, at the host's cost."""
    demo_upload_mb: PositiveInt = 10
    demo_rows: PositiveInt = 200_000
    demo_disk_mb: PositiveInt = 100
    demo_job_seconds: PositiveFloat = 300
    demo_job_mb: PositiveInt = 1400
    demo_jobs: PositiveInt = 1
    """How many run at once, of all visitors together."""
    demo_minutes: PositiveFloat = 120
    """How long an idle sandbox is kept."""
    demo_visitors: PositiveInt = 50

    @field_validator("admin")
    @classmethod
    def _lower_case(cls, email: str) -> str:
        return email.strip().lower()

    @field_validator("home", "regulations", "sandboxes")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        name = f"TRUSTGUARD_{fault['loc'][0]}".upper()
        raise InputError(f"{name} cannot be used: {fault['msg']}. Correct it or unset it.") from None
