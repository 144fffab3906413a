//! The HTTP front end of fanq: the OCI Queue API, health and metrics.
