"""What a deployment can set, each through an environment variable that starts with TRUSTGUARD_."""

from datetime import date
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from trustguard import shipped
from trustguard.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRUSTGUARD_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("trustguard", appauthor=False))
    """The user's own workspace. The demo workspace is the folder `demo` inside it."""

    regulations: Path = shipped.REGULATIONS
    """The folder with the catalogue, the digest and any documents dropped beside them."""
    llm_writer: bool = False
    """Whether reports go to a language model for their wording. A key in the environment does not switch it on."""
    llm_model: str = "gpt-4o-mini"
    llm_base_url: str | None = None
    """An OpenAI-compatible server to use in place of OpenAI's."""
    llm_timeout: float = Field(default=30.0, gt=0)
    """Seconds."""
    ctr_threshold: float | None = Field(default=None, gt=0)
    """Rupees of cash above which the institution files a currency transaction report."""
    ctr_threshold_date: date | None = None
    """When that amount was last confirmed."""

    @field_validator("home", "regulations")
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
