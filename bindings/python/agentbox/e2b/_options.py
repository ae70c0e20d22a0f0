"""From the arguments of E2B's `create` to a sandbox's keywords."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypedDict

import agentbox

from ._errors import InvalidArgumentException
from ._unsupported import refuse

_USUAL_CELL_TIMEOUT = 300
_ELSEWHERE = ("api_url", "debug", "domain", "proxy", "sandbox_url")


class ApiParams(TypedDict, total=False):
    """These shape requests to E2B's service, of which none are made."""

    api_key: str | None
    validate_api_key: bool | None
    headers: Mapping[str, str] | None
    api_headers: Mapping[str, str] | None
    http_version: str | None
    retries: int | None
    request_timeout: float | None


class CreateOptions(agentbox.SandboxOptions, ApiParams, total=False):
    """The further keywords of `create`."""


def without_api_params(given: Mapping[str, Any]) -> dict[str, Any]:
    """Drop those that ask for nothing here, and refuse those that ask for some other machine."""
    refuse(**{name: given.get(name) for name in _ELSEWHERE})
    dropped = {*_ELSEWHERE, *ApiParams.__annotations__}
    return {name: value for name, value in given.items() if name not in dropped}


def set_once(options: dict[str, Any], ours: str, theirs: str, value: object) -> None:
    """Set an option that has a name in each interface."""
    if value is None:
        return
    if options.get(ours) is not None:
        raise InvalidArgumentException(f"give {theirs} or {ours}, not both")
    options[ours] = value


def check_network(options: Mapping[str, Any], allow_internet_access: bool | None) -> None:
    """The whole internet can't be had, and False must hold whatever else is given."""
    refuse(allow_internet_access=allow_internet_access)
    for name in ("allow_hosts", "policy"):
        if allow_internet_access is not None and options.get(name):
            raise InvalidArgumentException(
                f"allow_internet_access=False can't be promised beside {name}; leave one out"
            )


def add_defaults(options: dict[str, Any], lifetime: float) -> None:
    """Take E2B's usual times, unless there is a policy file, which a keyword would override."""
    for name, seconds in ("lifetime", lifetime), ("exec_timeout", _USUAL_CELL_TIMEOUT):
        if options.get("policy") is None and options.get(name) is None:
            options[name] = seconds
