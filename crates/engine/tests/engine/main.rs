//! The engine through its public interface, in one binary so that it links once.

mod channels;
mod format;
mod groups;
mod leases;
mod model;
mod purge;
mod random_work;
mod recovery;
mod retention;
mod rig;
mod values;
mod work;
