"""What this machine offers, and starting other libraries on it.

Their telemetry is turned off, and TensorFlow is loaded late and quietly.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from ner_app.errors import NerAppError

# Each library reads its variable once, as it is imported.
_NO_TELEMETRY = {
    # ONNX Runtime would keep a device id in the home folder, and send events to Microsoft.
    "ORT_DISABLE_TELEMETRY": "1",
    # The hub's client, hf-xet, datasets and transformers would report how they are used.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # datasets would announce each load to a download counter.
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    # transformers would ask a service to convert a teacher that has no safetensors weights.
    "DISABLE_SAFETENSORS_CONVERSION": "1",
}

#: These are called with the network's number of directions, just before TensorFlow is needed.
#: The command line puts its process-wide tuning here.
before_tensorflow: set[Callable[[int], None]] = set()
# These are the parameters of glibc's `mallopt`, from malloc.h.
_M_TRIM_THRESHOLD = -1  # The heap shrinks only when this much at its top is free.
_M_TOP_PAD = -2  # The heap grows by this much more than was asked for.
_M_MMAP_THRESHOLD = -3  # Smaller blocks come from the heap, and are not mapped one by one.
_MEBIBYTE = 2**20
_STDERR_DESCRIPTOR = 2


def turn_off_telemetry() -> None:
    """Stop the libraries from reporting to their makers, unless the user has set their variables.

    A library that the program imported before ner-app has read its variable already, so it is
    told through its own switch as well.
    """
    unset = {name: value for name, value in _NO_TELEMETRY.items() if not os.environ.get(name)}
    os.environ.update(unset)

    if "ORT_DISABLE_TELEMETRY" in unset and "onnxruntime" in sys.modules:
        sys.modules["onnxruntime"].disable_telemetry_events()
    if "HF_HUB_DISABLE_TELEMETRY" in unset and "huggingface_hub.constants" in sys.modules:
        vars(sys.modules["huggingface_hub.constants"])["HF_HUB_DISABLE_TELEMETRY"] = True
    if "HF_UPDATE_DOWNLOAD_COUNTS" in unset and "datasets.config" in sys.modules:
        vars(sys.modules["datasets.config"])["HF_UPDATE_DOWNLOAD_COUNTS"] = False


def need_tensorflow(directions: int = 2) -> None:
    """Import Keras on TensorFlow, or raise an error that says how to get them."""
    if not (find_spec("tensorflow") and find_spec("keras")):
        # The install for prediction alone lacks other libraries of training too.
        raise NerAppError(
            "This needs TensorFlow and Keras: run `pip install .` in ner-app's clone to get them."
        )
    for prepare in before_tensorflow:
        prepare(directions)
    backend = os.environ.get("KERAS_BACKEND") or "tensorflow"
    if "keras" in sys.modules or backend == "tensorflow":
        with quiet_in_notebook():
            backend = import_module("keras").backend.backend()
    if backend != "tensorflow":
        raise NerAppError(
            f"Keras is set to use {backend}, and this needs TensorFlow: set the environment "
            "variable KERAS_BACKEND=tensorflow before Keras is first imported."
        )


def start_tensorflow(directions: int = 2) -> None:
    """Import TensorFlow quietly, tuned for recurrent loops. This changes the whole process."""
    if "tensorflow" in sys.modules:
        return
    keep_freed_memory()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Native code logs only fatal errors.
    # The operations in one step of a recurrent network are small. It is faster to run the two
    # directions in parallel than to spread each operation over all cores, so they share the cores.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, core_count() // directions)))

    with native_stderr_hidden(), _home_folder_untouched():
        import keras  # noqa: F401
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        # Looking for devices prints notices, so it is done here. A worker only looks, because
        # TensorFlow can join no cluster once its logical devices are set up.
        if os.getenv("TF_CONFIG"):
            tf.config.list_physical_devices()
        else:
            tf.config.list_logical_devices()


@contextmanager
def _home_folder_untouched() -> Iterator[None]:
    """Keep the import of Keras from writing to the home folder.

    Keras saves its default settings there if it finds none. It also imports Matplotlib, if it
    can, for plots of images that we never draw, and Matplotlib then saves a list of fonts.
    """
    if not os.path.exists(os.path.expanduser("~/.keras/keras.json")):  # noqa: PTH110, PTH111
        os.environ.setdefault("KERAS_HOME", os.devnull)
    if "matplotlib" in sys.modules:
        yield
        return
    sys.modules["matplotlib"] = None  # type: ignore[assignment]  # Its import now fails.
    try:
        yield
    finally:
        del sys.modules["matplotlib"]


def in_notebook() -> bool:
    """Return whether this runs in a Jupyter kernel."""
    if "IPython" not in sys.modules:
        return False
    return hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextmanager
def quiet_in_notebook() -> Iterator[None]:
    """Hide TensorFlow's notices, which would fill a cell's output as it loads and compiles."""
    with native_stderr_hidden() if in_notebook() else nullcontext():
        yield


@contextmanager
def native_stderr_hidden() -> Iterator[None]:
    """Discard what is written to standard error, also by native code."""
    sys.stderr.flush()
    saved_stderr = os.dup(_STDERR_DESCRIPTOR)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR_DESCRIPTOR)
        yield
    finally:
        os.dup2(saved_stderr, _STDERR_DESCRIPTOR)
        os.close(saved_stderr)


def core_count() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def has_bfloat16() -> bool:
    """Return whether the processor multiplies bfloat16 natively. It is False except on Linux."""
    description = Path("/proc/cpuinfo")
    return description.exists() and "bf16" in description.read_text()


def keep_freed_memory() -> None:
    """Make glibc keep freed memory for reuse.

    By default it returns each large tensor's memory to the kernel, so the next tensor pays for page
    faults again.
    """
    mallopt = _glibc_function("mallopt")
    if mallopt:
        mallopt(_M_MMAP_THRESHOLD, 32 * _MEBIBYTE)
        mallopt(_M_TRIM_THRESHOLD, 512 * _MEBIBYTE)
        mallopt(_M_TOP_PAD, 64 * _MEBIBYTE)


def release_freed_memory() -> None:
    """Return to the kernel what `keep_freed_memory` held back, in the heap of every thread."""
    malloc_trim = _glibc_function("malloc_trim")
    if malloc_trim:
        malloc_trim(0)


def _glibc_function(name: str) -> Callable[..., int] | None:
    """Return the C library's function of this name, or None on a system that lacks it."""
    if sys.platform != "linux":
        return None
    return getattr(ctypes.CDLL(None), name, None)


def shipped_models() -> Path:
    """Return the folder `models/`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    if (package / "models").is_dir():
        return package / "models"
    return package.parent / "models"


def expand_path(path: str | Path) -> Path:
    """Replace `~` by the home folder. Unlike `Path.expanduser`, let `~notes.txt` be a name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
