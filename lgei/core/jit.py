"""The decorator that compiles hot loops with numba."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys

from lgei.core.errors import LgeiError


class _CompilationNotice(event.Listener):
    """Logs one message when the first kernel misses the cache."""

    is_logged = False

    def on_start(self, compilation: event.Event) -> None:
        dispatcher = compilation.data["dispatcher"]
        if not self.is_logged and dispatcher.__module__.startswith("lgei."):
            self.is_logged = True
            logging.getLogger("lgei").info(
                "Compiling on every run, because no cache is writable: set NUMBA_CACHE_DIR."
                if isinstance(dispatcher._cache, NullCache)
                else "First run: compiling, which is not needed again."
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())


class _KernelCache(FunctionCache):
    """numba's disk cache, where a corrupt file is a miss and a failed write is ignored."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # `refresh` initialises the compiler, which imports much of scipy. Cached code needs only
        # the allocator, and after a miss the compiler initialises itself.
        target_context.refresh = lambda: rtsys.initialize(target_context)
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a corrupt file can raise any type.
            with suppress(OSError):
                self.flush()
            return None
        finally:
            del target_context.refresh

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # The disk is full, or a corrupt index could not be flushed.
            super().save_overload(sig, data)


def _is_constant(name: str, value: object) -> bool:
    return name.isupper() and isinstance(value, int | float)


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` with numba on first use, and cache the machine code on disk.

    Parameters
    ----------
    function : callable
        It may call only kernels of its own module, because numba's cache does not detect an edit
        in another file. Division by zero follows numpy, so that loops can be vectorised.

    Returns
    -------
    callable
        The numba dispatcher.
    """
    if vars(numba.config)["DISABLE_JIT"]:
        raise LgeiError(
            "NUMBA_DISABLE_JIT is set, but lgei's kernels need numba's integer promotion and give "
            "wrong results when interpreted; unset it"
        )
    # Constants are compiled in, imported ones too, so their checksum is in the cache file's name.
    constants = [item for item in function.__globals__.items() if _is_constant(*item)]
    function.__qualname__ += f"_{zlib.crc32(repr(constants).encode()):x}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # No cache directory is writable.
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)
