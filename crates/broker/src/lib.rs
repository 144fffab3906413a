//! Runs fanq cells: the writer loop, group commit and the body cache.
