"""The benchmark behind scripts/bench. `rows` lists what it measures."""
