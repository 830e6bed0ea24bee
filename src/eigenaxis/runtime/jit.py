"""How every Numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Reordered sums let loops vectorise. The flags that assume away NaN and infinity stay off.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


class _QuickCache(FunctionCache):
    """Numba sets up its whole compiler before it loads a cached kernel, which is a third of a short command's time.

    A kernel needs only the memory runtime, as long as it hashes nothing: no dict and no set.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # These are Numba's internals, which a later version may change.
            return super().load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, without the GIL, and cache on disk where any folder is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(function)
    return compiled
