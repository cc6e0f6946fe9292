import pytest

import nnexec
from nnexec.runtime.caching.stored import StoredEntryPoints


def is_mapped(compilation):
    return isinstance(compilation._entry_points, StoredEntryPoints)


def entries(folder):
    return sorted(folder.glob("*.nnexec"))


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def twice(cache):
    """A compilation that saves a model, and one that maps it."""

    def compile_twice(source, **options):
        def once():
            model = source if isinstance(source, nnexec.Model) else nnexec.load(source, mapped=True)
            return nnexec.compile(model, cache=cache, **options)

        cold, warm = once(), once()
        assert (is_mapped(cold), is_mapped(warm)) == (False, True)
        return cold, warm

    return compile_twice
