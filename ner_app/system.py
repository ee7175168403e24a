"""All that depends on the operating system: replacing files, locks, the allocator, the CPU."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ner_app.errors import TrainingError

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def shipped_models() -> Path:
    """`models/`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / "models" if (package / "models").is_dir() else package.parent / "models"


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Give a path to write a file or folder at, and move it to `path` if all goes well."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path  # a device or a pipe is written to, never replaced
        return
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    new, old = scratch / path.name, scratch / f"{path.name}.old"
    try:
        yield new
        _flush(new)
        if path.is_dir() and new.is_dir():
            path.rename(old)  # no system renames a folder over a full one
        new.replace(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)


def _flush(path: Path) -> None:
    for file in [path, *path.rglob("*")]:
        if file.is_file() and os.access(file, os.W_OK):
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep a second run out of `folder`. The lock lies beside it, as the folder gets replaced."""
    from filelock import FileLock, Timeout

    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f".{folder.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise TrainingError(
            f"Another run is writing to {folder.name}: wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        if os.name == "posix":
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def core_count() -> int:
    """The cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 natively. Only Linux says."""
    description = Path("/proc/cpuinfo")
    return description.exists() and "bf16" in description.read_text()


def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the kernel, only to fault it in again."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    if mallopt:
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)


def start_tensorflow() -> None:
    """Import TensorFlow quietly, tuned for recurrent loops. This changes the whole process."""
    if "tensorflow" in sys.modules:
        return
    keep_freed_memory()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # A step's operations are small: running the two directions side by side beats splitting each.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, core_count() // 2)))
    with _native_stderr_hidden():
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        tf.config.list_logical_devices()


@contextmanager
def _native_stderr_hidden() -> Iterator[None]:
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
