//! The state machine of one fanq cell.
