"""Pointing this process's SDKs, and the programs that it starts, at one appliance."""

import pytest
from e2b.api import client_async, client_sync

from rig import Rig


def point_at(rig: Rig, patch: pytest.MonkeyPatch) -> None:
    """The SDK's transports keep the roots that they were made with, so it gets new ones."""
    for name, value in rig.env().items():
        patch.setenv(name, value)
    for module in (client_sync, client_async):
        for cache in ("_transports", "_pools", "_httpx_transports"):
            patch.setattr(module, cache, {})
