"""A collection of images, each of which is read only while it is worked on."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from meanshift_cli.errors import Failure, MeanshiftError
from meanshift_cli.jit.workers import Workers, spans

Image = TypeVar("Image")
Result = TypeVar("Result")

MIN_BATCHES = 32  # Batches stay small enough to make at least this many tasks.


@dataclass
class Collection(Generic[Image]):
    """Images that are known by their numbers, from 0. They may be files or arrays.

    Attributes
    ----------
    sources : sequence
        Paths or arrays.
    read : callable
        Turns a source into the form that the work needs, such as a small copy.
    workers : Workers
    skip_failures : bool
        Whether an image that cannot be used is noted in `failures` and passed over, as suits a
        folder, or raises its error, as suits a Python call.
    batch_size : int
        How many images one task may take. Handing out small ones singly costs a tenth more.
    most_kept : int
        How many of the first images read stay in `kept`, so that they are read only once.
    """

    sources: Sequence[Any]
    read: Callable[[Any], Image]
    workers: Workers
    skip_failures: bool = False
    batch_size: int = 1
    most_kept: int = 0
    failures: dict[int, Failure] = field(default_factory=dict)
    kept: dict[int, Image] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sources)

    def each(
        self, function: Callable[[int, Image], Result], numbers: Sequence[int]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each of `numbers` with `function(number, image)`, in order, unless that fails."""
        size = min(self.batch_size, len(numbers) // MIN_BATCHES) or 1
        batches = [numbers[span] for span in spans(len(numbers), size)]
        tasks = ({number: self.sources[number] for number in batch} for batch in batches)
        # A cluster is sent the task, so it must not hold all the sources.
        reader = _Reader(self.read, self.skip_failures, self.most_kept, self.kept)
        work = functools.partial(reader.apply, function)
        if len(self) == 1:  # A lone image may be fitted inside a task, which cannot stream.
            outcomes: Iterator[dict[int, Any]] = (work(task, self.workers) for task in tasks)
        else:
            self.workers.progress.begin(len(numbers), "image")
            outcomes = self.workers.stream(work, tasks, weight=size)
        for outcome in outcomes:
            for number, result in outcome.items():
                if isinstance(result, Failure):
                    self.failures[number] = result
                else:
                    yield number, result

    def sample(
        self, function: Callable[[int, Image], Result], numbers: Sequence[int]
    ) -> list[Result]:
        """Return the results of `each`. If all of these images fail, others take their place."""
        while numbers:
            results = [result for _, result in self.each(function, numbers)]
            if results:
                return results
            untried = [number for number in range(len(self)) if number not in self.failures]
            numbers = untried[: len(numbers)]
        raise MeanshiftError("no image could be read")


@dataclass(frozen=True)
class _Reader(Generic[Image]):
    """The part of a collection that a task needs."""

    read: Callable[[Any], Image]
    skip_failures: bool
    most_kept: int
    kept: dict[int, Image]

    def apply(
        self, function: Callable[[int, Image], Any], sources: dict[int, Any], _: Workers
    ) -> dict[int, Any]:
        """Read a batch and then work on it, which suits the CPU's cache better than by turns."""
        images = self._apply_stage(self._read, sources)
        return self._apply_stage(function, images)

    def _apply_stage(
        self, stage: Callable[[int, Any], Any], values: dict[int, Any]
    ) -> dict[int, Any]:
        results = {}
        for number, value in values.items():
            try:
                results[number] = value if isinstance(value, Failure) else stage(number, value)
            except Exception as error:
                if not self.skip_failures:
                    raise
                results[number] = Failure.of(error)
        return results

    def _read(self, number: int, source: Any) -> Image:
        if number in self.kept:
            return self.kept[number]
        image = self.read(source)
        if len(self.kept) < self.most_kept:
            self.kept[number] = image
        return image
