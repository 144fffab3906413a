//! The broker with its real threads on a simulated disk, in one binary so that it links once.

mod cells;
mod durability;
mod flow;
mod mail;
mod peer;
mod reading;
mod rig;
mod space;
