//! The broker with its real threads on a simulated disk, in one binary so that it links once.

mod durability;
mod flow;
mod reading;
mod rig;
mod space;
