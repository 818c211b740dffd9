"""The web form's settings. Each is an environment variable, such as GRADMEND_SHARE_DAYS."""

from __future__ import annotations

from ipaddress import IPv6Address, ip_address
from typing import Annotated

from pydantic import Field, IPvAnyNetwork, field_validator
from pydantic_settings import NoDecode

from service.settings import StartupError
from worker.settings import EnvironmentSettings


class WebSettings(EnvironmentSettings):
    sign_in_hours: float = Field(168, gt=0, le=24 * 366)
    share_days: int = Field(30, ge=1, le=3660)  # the longest that a share link may last
    sso_header: str | None = Field(None, pattern=r"^[A-Za-z0-9-]+$")  # in which the proxy names the user
    sso_proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode] = ()

    @field_validator("sso_proxies", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    def trusts(self, peer: str) -> bool:
        address = ip_address(peer)
        if isinstance(address, IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped
        return any(address in network for network in self.sso_proxies)


def read_web_settings() -> WebSettings:
    settings = WebSettings.read(StartupError)
    if bool(settings.sso_header) != bool(settings.sso_proxies):
        raise StartupError(
            "Single sign-on needs both GRADMEND_SSO_HEADER, the header that names the user, and GRADMEND_SSO_PROXIES, "
            "the addresses that may send it."
        )
    return settings
