import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeagent.wire import dotted
from homeagent.wire.settings.definition import Definition
from homeagent.wire.settings.resolver import (
    CONFIG,
    HOST_LAYERS,
    OVERRIDE,
    SECRETS,
    STORED,
    displaced,
    resolve,
)

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
keys = st.lists(st.sampled_from(["a", "b", "passwd"]), min_size=1, max_size=3).map(".".join)
names = st.sampled_from(["a", "b", "passwd", "x.org"])
scalars = st.integers(0, 9) | st.sampled_from(["text", "7", 0.5, True])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=4,
)
layers = st.fixed_dictionaries(
    dict.fromkeys(HOST_LAYERS, st.dictionaries(keys, values, max_size=3))
)


def one(layers, *definitions, key, marked=()):
    return resolve(layers, {each.key: each for each in definitions}, marked, [key]).settings[key]


@seeded
@given(layers)
def test_the_owner_is_shown_all_that_the_plugin_gets_and_nothing_else(layers):
    before = json.dumps(layers)
    shown, document = resolve(layers, {})
    assert json.dumps(layers) == before
    assert shown.keys() >= layers[STORED].keys()
    for key, setting in shown.items():
        assert setting.value == document.get(key, dotted.at(document, key.split(".")))
        assert setting == one(layers, key=key)
        assert bool(setting.origin) == (setting.value is not None)
    for path, _ in dotted.leaves(document):
        assert any(dotted.is_within(".".join(path), key) for key in shown)


@seeded
@given(layers, st.lists(st.tuples(keys, values), min_size=1, max_size=4))
def test_what_is_entered_last_counts(layers, entries):
    layers[STORED], layers[OVERRIDE] = {}, {}
    for key, value in entries:
        for gone in displaced(layers[STORED], {}, {key: value}):
            del layers[STORED][gone]
        layers[STORED][key] = value
        setting = resolve(layers, {}).settings[key]
        assert (json.dumps(setting.value), setting.origin) == (json.dumps(value), STORED)


@seeded
@given(layers, keys, st.sampled_from(["itself", "in a list", "in an object"]))
def test_a_secret_shows_in_no_setting_that_holds_it(layers, key, where):
    origin, value = {
        "itself": (SECRETS, "s3cret"),
        "in a list": (STORED, [{"passwd": "s3cret"}]),
        "in an object": (CONFIG, {"x.org": {"passwd": "s3cret"}}),
    }[where]
    layers[origin][key] = value
    for setting in resolve(layers, {}).settings.values():
        if "s3cret" in json.dumps(setting.value):
            assert "s3cret" in json.dumps(setting.secrets)


def test_each_layer_wins_over_those_before_it():
    city = Definition("weather.city", "default", x_value="config.toml", x_origin="config.toml")
    layers = {origin: {"weather.city": origin} for origin in reversed(HOST_LAYERS)}
    for origin in [*layers, "config.toml"]:
        setting = one(layers, city, key="weather.city")
        assert (setting.value, setting.origin) == (origin, origin)
        layers.pop(origin, None)


def test_files_are_merged_and_an_entered_object_replaces():
    files = {CONFIG: {"db": {"host": "h", "port": None}}, SECRETS: {"db.pin": 1, "db": {}}}
    shown, document = resolve(files, {})
    assert document == {"db": {"host": "h", "port": None, "pin": 1}}
    assert [key for key, each in shown.items() if each.is_secret] == ["db.pin"]
    assert resolve(files | {STORED: {"db": {"url": "u"}}}, {}).document == {"db": {"url": "u"}}


def test_a_key_may_stand_beside_one_that_is_no_section():
    flat = {STORED: {"proxy": "on", "proxy.url": "u", "a." * 5000 + "a": 1}}
    assert {key: resolve(flat, {}).settings[key].value for key in flat[STORED]} == flat[STORED]
    declared = Definition("proxy", True, type="bool"), Definition("proxy.url")
    assert one({CONFIG: {"proxy.url": "u"}}, *declared, key="proxy").value is True
    assert displaced({"proxy.url": "u"}, {"proxy": declared[0]}, {"proxy": False}) == []


@pytest.mark.parametrize(
    "name", ["passwd", "amap_key", "amapKey", "key", "API-KEY", "api_keys", "sessdata", "token.id"]
)
def test_names_that_are_secret(name):
    assert one({}, key=name).is_secret
    assert one({CONFIG: {"accounts": [{name: "x", "user": "u"}]}}, key="accounts").secrets == ["x"]
    assert not one({}, Definition(name, type="int"), key=name).is_secret
    assert not one({}, Definition(name, options=["a"]), key=name).is_secret


@pytest.mark.parametrize("name", ["monkey", "keywords", "max_tokens", "token_file", "hotkey"])
def test_names_that_are_not(name):
    assert not one({}, key=name).is_secret
    assert one({}, key=name, marked=[name]).is_secret


@pytest.mark.parametrize(
    ("details", "written", "value", "problem"),
    [
        ({"x_type": "list", "x_items": "int"}, 123456789, [123456789], ""),
        ({"x_type": "list", "x_items": "float"}, "-1, 2.5", [-1.0, 2.5], ""),
        ({"x_type": "list", "x_items": "string"}, '[1, "a b"]', ["1", "a b"], ""),
        ({"x_type": "list", "x_items": "object"}, '[{"a": 1}]', [{"a": 1}], ""),
        ({"x_type": "list", "x_items": "int"}, "1,x", "1,x", "each item is a whole number"),
        ({"x_type": "list"}, '[{"a": 1', '[{"a": 1', "must be a list"),
        ({"type": "int", "x_above": 0}, "0", "0", "must be more than 0"),
        ({"type": "float", "x_below": 1}, 1, 1, "must be less than 1"),
        ({"type": "int", "default": "5"}, " ", 5, ""),
        ({"type": "string"}, 7, "7", ""),
        ({"type": "duration"}, "5", "5", "must be a duration"),
        ({"required": True}, "", "", "is required"),
    ],
)
def test_a_value_takes_its_declared_type_or_has_a_problem(details, written, value, problem):
    setting = one({CONFIG: {"k": written}}, Definition("k", **details), key="k")
    assert setting.value == value
    assert problem in setting.problem
    assert bool(problem) == bool(setting.problem)


def test_a_plugins_own_file_is_passed_on_as_it_is():
    own = {"k": "007", "a.org": {"x": 1}}
    assert resolve({"config.toml": own}, {"k": Definition("k", type="int")}).document == own
