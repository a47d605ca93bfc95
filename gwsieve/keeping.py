"""Keeping what is costly to compute, among threads."""

import threading
from collections.abc import Callable, Hashable


class Recent[T]:
    """The `most` values that were last asked for. A copy sent to a worker starts empty."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._entries: dict[Hashable, tuple[threading.Lock, list[T]]] = {}

    def __reduce__(self) -> tuple:
        return Recent, (self._most,)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """One thread makes a value, while others that want the same wait for it."""
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, (threading.Lock(), []))
            if len(self._entries) > self._most:
                del self._entries[next(iter(self._entries))]
        making, made = entry
        with making:
            if not made:
                made.append(make())
        return made[0]
