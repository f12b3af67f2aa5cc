"""Bundles that speak another version of the `x.` methods."""

import pytest

from hmapdev.runtime.process import handshake
from hmapdev.testing import StartError
from homeagent.wire import EXTENSION_VERSION
from tests.released.stored import STORED


def test_a_bundle_that_is_too_old_is_refused_with_the_cure(start_plugin, monkeypatch):
    monkeypatch.setitem(handshake._HANDSHAKE, "x_versions", [EXTENSION_VERSION])
    with pytest.raises(StartError, match=r"(?s)version 1 of the chat methods.*Rebuild"):
        start_plugin(STORED / "counter.hmap")


def test_a_bundle_that_is_too_new_is_refused_with_the_cure(bot, monkeypatch):
    monkeypatch.setitem(handshake._HANDSHAKE, "x_versions", [1])
    with pytest.raises(StartError, match="Upgrade hmapdev"):
        bot(p={})
