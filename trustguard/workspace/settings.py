"""What a deployment can set, each through an environment variable that starts with TRUSTGUARD_."""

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
