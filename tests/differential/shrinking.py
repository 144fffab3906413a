"""Cuts programs down to the few steps and fields that still show their differences."""

from collections.abc import Callable, Generator, Iterator, Sequence

from .comparison import Comparison
from .program import Method, Program

#: A step's index, then perhaps one of its fields, then perhaps a key of that field's table.
Part = tuple[int] | tuple[int, str] | tuple[int, str, str]
Cut = set[Part]
#: Yields the programs that it wants run, and is sent the results.
Search = Generator[list[Program], list[Comparison], Comparison]

_NAMING = ("queue", "exchange", "source", "destination", "key", "consumer")
_ESSENTIAL = (*_NAMING, "body", "nth", "tag", "type")


def shrink(
    found: Sequence[Comparison], run: Callable[[list[Program]], list[Comparison]]
) -> list[Comparison]:
    """All searches advance together, so that their trials share batches and restarts."""
    searches = dict(enumerate(map(_search, found)))
    wanted = {index: next(search) for index, search in searches.items()}
    smallest = list(found)
    while wanted:
        results = iter(run([program for programs in wanted.values() for program in programs]))
        for index, programs in list(wanted.items()):
            try:
                wanted[index] = searches[index].send([next(results) for _ in programs])
            except StopIteration as end:
                smallest[index] = end.value
                del wanted[index]
    return smallest


def _search(best: Comparison) -> Search:
    for cuts_of in (_kinds_of_step, _steps, _fields, _steps, _fields):
        best = yield from _cut(best, cuts_of)
    return best


def _cut(best: Comparison, cuts_of: Callable[[Program], Iterator[Cut]]) -> Search:
    """Tries each cut alone, and then ever more of the harmless ones together."""
    program, symptom = _taken(best), best.symptom
    cuts = list(cuts_of(program))
    alone = yield [_without(program, cut) for cut in cuts]
    harmless = [cut for cut, trial in zip(cuts, alone, strict=True) if trial.symptom == symptom]
    unions = [set().union(*harmless[:count]) for count in range(2, len(harmless) + 1)]
    together = yield [_without(program, cut) for cut in unions]
    trials = [best, *alone, *together]
    return min((trial for trial in trials if trial.symptom == symptom), key=_size)


def _taken(comparison: Comparison) -> Program:
    return comparison.program[: comparison.steps_taken]


def _size(comparison: Comparison) -> tuple[int, int]:
    return comparison.steps_taken, len(str(_taken(comparison)))


def _kinds_of_step(program: Program) -> Iterator[Cut]:
    groups: dict[str, Cut] = {}
    for index, step in enumerate(program[:-1]):
        names = [step.fields.get(key, "") for key in _NAMING]
        for label in (step.name, *(name for name in names if name.startswith("$"))):
            groups.setdefault(label, set()).add((index,))
    return iter(groups.values())


def _steps(program: Program) -> Iterator[Cut]:
    return ({(index,)} for index in reversed(range(len(program) - 1)))


def _fields(program: Program) -> Iterator[Cut]:
    for index, step in enumerate(program):
        for key, value in step.fields.items():
            if isinstance(value, dict) and value:
                for entry in value:
                    yield {(index, key, entry)}
            elif key not in _ESSENTIAL:
                yield {(index, key)}


def _without(program: Program, cut: Cut) -> Program:
    def reduced(index: int, step: Method) -> Method:
        fields = {}
        for key, value in step.fields.items():
            if isinstance(value, dict) and value:
                if kept := {k: v for k, v in value.items() if (index, key, k) not in cut}:
                    fields[key] = kept
            elif (index, key) not in cut:
                fields[key] = value
        return step._replace(fields=fields)

    return [reduced(index, step) for index, step in enumerate(program) if (index,) not in cut]
