"""Reads the Prometheus text format."""

import json
import re

SAMPLE = re.compile(r"([a-zA-Z_:][\w:]*)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")(?:,|$)')

LEDGER = {
    "accepted": "fanq_accepted_total",
    "redriven": "fanq_redriven_total",
    "waiting": "fanq_waiting_messages",
    "delayed": "fanq_delayed_messages",
    "leased": "fanq_leased_messages",
    "deleted": "fanq_deleted_total",
    "dead_lettered": "fanq_dead_lettered_total",
    "expired": "fanq_expired_total",
    "purged": "fanq_purged_total",
    "discarded": "fanq_discarded_total",
}


class Metrics:
    def __init__(self, text: str) -> None:
        self.samples = [_parse(line) for line in text.splitlines() if line and line[0] != "#"]

    def values(self, name: str, **labels: str) -> list[float]:
        """The samples of `name` that have at least these labels."""
        return [v for n, has, v in self.samples if n == name and labels.items() <= has.items()]

    def value(self, name: str, **labels: str) -> float:
        """The one such sample. A missing one is an error, so a misspelt name cannot read as 0."""
        values = self.values(name, **labels)
        assert len(values) == 1, f"{len(values)} samples of {name} with {labels}"
        return values[0]

    def ledger(self, group_id: str) -> dict[str, int]:
        """A group's non-zero ledger entries, once they are seen to add up."""
        ledger = {key: int(self.value(name, group_id=group_id)) for key, name in LEDGER.items()}
        arrivals = ledger["accepted"] + ledger["redriven"]
        fates = sum(ledger.values()) - arrivals
        assert arrivals == fates, f"the ledger does not add up: {ledger}"
        return {key: count for key, count in ledger.items() if count}


def _parse(line: str) -> tuple[str, dict[str, str], float]:
    sample = SAMPLE.fullmatch(line)
    assert sample, f"not a sample: {line!r}"
    name, labels, value = sample.groups("")
    assert not LABEL.sub("", labels), f"malformed labels: {line!r}"
    pairs = {key: json.loads(text, strict=False) for key, text in LABEL.findall(labels)}
    return name, pairs, float(value)
