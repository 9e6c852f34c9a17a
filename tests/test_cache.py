import os

from cxr_jax import cache


def test_the_least_recently_used_entries_go_first(own_cache, monkeypatch):
    for age, name in enumerate("abcd"):
        cache.write("views", name * 4, bytes(996))
        os.utime(next(own_cache.rglob(name * 4)), (age, age))
    cache.read("views", "aaaa")
    monkeypatch.setenv("CXR_JAX_CACHE_GB", "3e-6")
    cache.write("views", "eeee", bytes(996))
    assert [name for name in "abcde" if cache.read("views", name * 4)] == ["a", "d", "e"]


def test_an_entry_under_another_key_is_a_miss(own_cache):
    cache.write("views", "aaaa", b"first")
    cache.write("views", "bbbb", b"other")
    next(own_cache.rglob("aaaa")).replace(next(own_cache.rglob("bbbb")))
    assert cache.read("views", "bbbb") is None


def test_the_command_shows_and_clears_it(cli, own_cache):
    cache.write("features", "aaaa", bytes(2_000_000))
    assert cli("cache")[1].splitlines()[1].split() == ["features", "1", "entries", "2.0", "MB"]
    assert "0.0 MB of at most 20,000 MB" in cli("cache", "--clear")[1]
    assert cache.read("features", "aaaa") is None
