"""Every argument with every value, which random programs would take long to get through."""

from .arguments import CONSUME_ARGUMENTS, ODD_VALUES, QUEUE_ARGUMENTS
from .program import Program
from .steps import consume, declare, step


def argument_programs() -> dict[str, Program]:
    programs = {}
    for kind in ("classic", "quorum"):
        plain = declare(queue_type=kind)
        for name, meaningful in QUEUE_ARGUMENTS.items():
            base = plain.fields["arguments"]
            if name == "x-dead-letter-routing-key":
                base = base | {"x-dead-letter-exchange": ""}
            for value in [*meaningful, *ODD_VALUES]:
                given = step("queue.declare", **plain.fields | {"arguments": base | {name: value}})
                # A queue with a short `x-expires` could go at any moment between two steps.
                is_lasting = name != "x-expires" or any(value is each for each in meaningful)
                programs[f"{kind} {name}={value!r}"] = [given, given, plain][
                    : 3 if is_lasting else 1
                ]
        for name in CONSUME_ARGUMENTS:
            for value in ODD_VALUES:
                programs[f"{kind} consume {name}={value!r}"] = [
                    plain,
                    consume(arguments={name: value}),
                ]
    return programs
