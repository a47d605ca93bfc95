"""Sharing passes over the markers X among many iterative methods.

Each method is a generator that works on one vector. It yields a product that it needs, Xᵀu or Xb,
and is sent the result. That is the same to the last bit, whichever others share its pass.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from itertools import chain, islice
from typing import Any

from gwsieve.arrays import Singles
from gwsieve.blas import limit_blas
from gwsieve.mixed.markers import PASS_VECTORS, Markers

type Steps[T] = Generator[tuple[Callable, Singles], Singles, T]

_PASSES_AT_ONCE = 2  # The workers run one while the methods take in the other's answers.
_QUEUED = 2 * PASS_VECTORS  # More than fit a pass take turns, so that few lanes idle at the end.


def together[T](markers: Markers, methods: Iterable[Steps[T]]) -> list[T]:
    """Run the methods, PASS_VECTORS to a pass, and list what they return."""
    waiting = enumerate(methods)
    queues: dict[Callable, deque] = {Markers.sums: deque(), Markers.combinations: deque()}
    results: dict[int, T] = {}

    def advance(number: int, method: Steps[T], answer: Any) -> None:
        try:
            product, vector = method.send(answer)
            queues[product].append((number, method, vector))
        except StopIteration as end:
            results[number] = end.value

    def serve(product: Callable, served: list) -> None:
        with limit_blas():
            answers = product(markers, [vector for *_, vector in served])
            for (number, method, _), answer in zip(served, answers, strict=True):
                advance(number, method, answer)

    threads, running = ThreadPoolExecutor(_PASSES_AT_ONCE, "gwsieve-pass"), set[Future]()
    try:
        while True:
            while sum(map(len, queues.values())) < _QUEUED and (fresh := next(waiting, None)):
                advance(*fresh, None)
            product, queue = max(queues.items(), key=lambda item: len(item[1]))
            if len(running) < _PASSES_AT_ONCE and len(queue) >= (PASS_VECTORS if running else 1):
                served = [queue.popleft() for _ in range(min(PASS_VECTORS, len(queue)))]
                running.add(threads.submit(serve, product, served))
            elif running:
                finished = next(as_completed(running))
                running.remove(finished)
                finished.result()
            else:
                return [results[number] for number in range(len(results))]
    finally:
        threads.shutdown(wait=False)  # After a failure, a pass may be waiting for lost workers.


def together_by_key[Key](markers: Markers, methods: dict[Key, list[Steps]]) -> dict[Key, list]:
    """The same for several lists of methods."""
    results = iter(together(markers, chain.from_iterable(methods.values())))
    return {key: list(islice(results, len(own))) for key, own in methods.items()}
