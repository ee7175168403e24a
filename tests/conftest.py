import os
from pathlib import Path

import pytest
from browsing import browser, page  # noqa: F401
from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
# Hypothesis also draws on the constants of whatever is imported, which would undo the seeding.
providers._get_local_constants = lambda: providers._local_constants

# Tests train for a few steps, so optimising the compiled update costs more than it saves.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

LONGEST = "test_notebooks.py", "test_docs.py"


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real corpora and reader cases that may lie beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the corpora in ../shared are not on this machine")
    return folder
