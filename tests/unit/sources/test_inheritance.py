"""What a config file states beats its `base`, and it can take keys out of that."""

import json

import pytest

from tdx import TdxError, load_target, resolve
from tests.unit.sources.machine_files import write

MIB = 1 << 20


@pytest.fixture
def toml(tmp_path):
    return lambda text, device=None: resolve(load_target(write(tmp_path, "m.toml", text)), device)


def chain(target):
    return {level.name: level.size_bytes for level in target.memory_chain()}


@pytest.mark.parametrize(
    "cluster",
    [
        'base = "cortex-a55"',
        'base = "cortex-a55"\nmemory.L2.next = "L3"',
        'type = "cpu"\nmodel = "cortex-a55"',
        'base = "znver5"\nmemory.L2.next = "L3"',
    ],
)
@pytest.mark.parametrize("shared", ['memory.L3.size = "5 MiB"', 'memory = "L3:5M"'])
def test_a_stated_shared_cache_replaces_an_inherited_one(toml, shared, cluster):
    target = toml(f'type = "cpu"\n{shared}\n[targets.little]\n{cluster}')
    assert chain(target)["L3"] == 5 * MIB
    assert not [path for path in target.hardware.assumed if path.startswith("memory/L3")]


def test_it_does_so_in_the_sub_targets_of_a_base_too(toml, tmp_path):
    write(tmp_path, "chip.toml", 'type = "cpu"\n[targets.little]\nbase = "cortex-a55"')
    assert chain(toml('base = "chip.toml"\nmemory.L3.size = "5 MiB"'))["L3"] == 5 * MIB


def test_a_level_that_the_sub_target_states_stays_its_own(toml):
    text = 'type = "cpu"\nmemory.L3.size = "5 MiB"\n[targets.a]\nbase = "cortex-a55"\n'
    assert chain(toml(text + 'memory.L3.size = "1 MiB"'))["L3"] == MIB


def test_an_attached_gpu_keeps_its_own_l2(toml):
    text = 'base = "haswell"\nmemory.L2.size = "1 MiB"\n[targets.gpu]\nbase = "sm_80"'
    assert chain(toml(text, "gpu")) == chain(resolve(load_target("sm_80")))


@pytest.mark.parametrize(
    ("removed", "levels"),
    [
        (["memory/L3"], ["L1", "L2"]),
        (["memory/L2"], ["L1", "L3"]),
        (["memory/L2", "memory/L3"], ["L1"]),
        (["memory"], []),
    ],
)
def test_removing_a_level_closes_the_chain(toml, tmp_path, removed, levels):
    write(tmp_path, "chained.toml", 'base = "znver4"\nmemory = "L1:32K-L2:1M-L3:32M"')
    target = toml(f'base = "chained.toml"\nremove = {json.dumps(removed)}')
    assert list(chain(target)) == levels
    following = [target.query("memory", name, "next", default=None) for name in levels]
    assert following == [*levels[1:], None][: len(levels)]


def test_json_null_removes_as_the_list_does(toml, tmp_path):
    file = write(tmp_path, "m.json", '{"base": "znver4", "memory": {"L3": null}}')
    assert resolve(load_target(file)) == toml('base = "znver4"\nremove = ["memory/L3"]')


def test_removing_single_keys_and_units(toml):
    target = toml(
        'base = "znver4"\nremove = ["threads_per_core", "memory/L1/ways", "units/avx512"]'
    )
    assert target.query("threads_per_core", default=None) is None
    assert target.memory_chain()[0].ways is None
    assert [unit.name for unit in target.hardware.vector_units] == ["sse", "avx", "avx2"]
    assert toml('base = "znver4"\nremove = ["units"]').hardware.vector_units == ()


def test_a_removed_table_is_replaced_instead_of_merged(toml):
    target = toml('base = "znver4"\nremove = ["memory"]\nmemory.L1.size = 1024')
    assert (chain(target), target.memory_chain()[0].ways) == ({"L1": 1024}, None)


@pytest.mark.parametrize(
    ("value", "message"),
    [('["memory/L4"]', 'remove: the base has no "memory/L4"'), ('"cores"', "a list of key paths")],
)
def test_a_bad_removal_is_refused(toml, value, message):
    with pytest.raises(TdxError, match=message):
        toml(f'base = "znver4"\nremove = {value}')


@pytest.mark.parametrize("start", ["base", 'type = "cpu"\nmodel'])
def test_a_disabled_feature_takes_what_needs_it(toml, start):
    target = toml(f'{start} = "znver4"\ndisabled_features = ["FMA"]')
    assert not {"fma", "avx512f"} & target.hardware.features
    assert [(unit.name, unit.fma) for unit in target.hardware.vector_units][-1] == ("avx2", False)


def test_a_feature_cannot_be_on_and_off(toml):
    with pytest.raises(TdxError, match='"fma" is among `features` too'):
        toml('base = "znver4"\nfeatures = ["fma"]\ndisabled_features = ["fma"]')


def test_a_length_that_comes_from_features_alone_is_assumed(toml):
    sve = toml('base = "cortex-a76"\nfeatures = ["sve"]')
    assert "units/sve/bits" in sve.hardware.assumed
    stated = toml('base = "cortex-a76"\nfeatures = ["sve"]\nunits.sve.bits = 256')
    assert "units/sve/bits" not in stated.hardware.assumed
    assert (
        toml('base = "spacemit-x60"\nfeatures = ["v", "zvl512b"]').query("units", "rvv", "bits")
        == 512
    )


def test_a_stated_model_replaces_features_guessed_from_another(toml, tmp_path):
    write(tmp_path, "guess.toml", 'type = "cpu"\nmodel = "znver4"')
    assert "avx512" not in toml('base = "guess.toml"\nmodel = "haswell"').description.units
