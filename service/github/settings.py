"""The App's settings. Each is an environment variable, such as GRADMEND_GITHUB_APP_ID."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import Field, HttpUrl

from service.settings import StartupError
from worker.settings import EnvironmentSettings


@dataclass(frozen=True)
class Credentials:
    app_id: str
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)


class GitHubSettings(EnvironmentSettings):
    github_app_id: str | None = Field(None, pattern=r"^[0-9]+$")
    github_private_key_file: Path | None = None
    github_webhook_secret: str | None = Field(None, repr=False)
    github_api_url: HttpUrl = HttpUrl("https://api.github.com")
    github_accounts: str = ""  # parted by commas; empty: whoever can install the App
    github_report_links: Literal["all", "private", "none"] = "all"  # the repositories whose checks link to a report

    def serves(self, account: str) -> bool:
        listed = self.github_accounts.lower().replace(",", " ").split()
        return not listed or account.lower() in listed

    def links_reports(self, is_private: bool) -> bool:
        return self.github_report_links == "all" or (self.github_report_links == "private" and is_private)

    def credentials(self) -> Credentials | None:
        """None if no App is set up. Raises StartupError if it is set up by half."""
        if self.github_app_id and self.github_private_key_file and self.github_webhook_secret:
            return Credentials(self.github_app_id, _read_key(self.github_private_key_file), self.github_webhook_secret)
        needed = {
            "GRADMEND_GITHUB_APP_ID": self.github_app_id,
            "GRADMEND_GITHUB_PRIVATE_KEY_FILE": self.github_private_key_file,
            "GRADMEND_GITHUB_WEBHOOK_SECRET": self.github_webhook_secret,
        }
        if not any(needed.values()):
            return None
        missing = " and ".join(name for name, value in needed.items() if not value)
        raise StartupError(f"The GitHub App also needs {missing}. `gradmend github setup` makes its settings.")


def read_settings() -> GitHubSettings:
    return GitHubSettings.read(StartupError)


def _read_key(file: Path) -> str:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    where = f"GRADMEND_GITHUB_PRIVATE_KEY_FILE ({file})"
    try:
        pem = file.read_text()
        if isinstance(load_pem_private_key(pem.encode(), password=None), RSAPrivateKey):
            return pem
    except OSError as error:
        raise StartupError(f"Cannot read {where}: {error.strerror}.") from error
    except (ValueError, TypeError):
        pass
    raise StartupError(f"{where} is not an unencrypted RSA private key. Give the .pem file that GitHub made.")
