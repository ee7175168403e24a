import os
import sys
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

WITHOUT_XLA = pytest.MonkeyPatch()
LONGEST = (
    "test_notebooks.py",
    "test_docs.py",
    "test_runs.py",
    "test_stored.py",
    "test_exports.py",
    "test_page.py",
)


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Run the quick tests' graphs as they were traced.

    Grappler and XLA take a third of the time of a tiny training, and change only its rounding.
    They stay on in subprocesses, and in the tests that are marked `slow` or `optimised`. This is a
    hook and not a fixture, so that it also comes before the fixtures that a whole module shares.
    """
    if "tensorflow" not in sys.modules:
        return
    import tensorflow as tf

    from ner_app.training import optimiser

    is_optimised = any(item.get_closest_marker(name) for name in ("slow", "optimised"))
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not is_optimised})
    WITHOUT_XLA.undo()
    if not is_optimised:
        WITHOUT_XLA.setattr(optimiser, "_may_use_xla", lambda: False)


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real corpora and reader cases that may lie beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the corpora in ../shared are not on this machine")
    return folder
