//! The filter language of fanq: parsing, evaluation and an index.
