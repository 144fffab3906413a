//! Every span of time that the nodes of a cluster must agree on. No wall clock takes part.

use std::time::Duration;

/// A node whose renewals another has not seen for this long is removed.
pub(crate) const LEASE: Duration = Duration::from_secs(5);
/// A node serves for this long from when it *sent* a renewal that succeeded. The rest of the lease
/// is for clocks that run at different speeds.
pub(crate) const SERVES_FOR: Duration = Duration::from_secs(4);
pub(crate) const RENEW_EVERY: Duration = Duration::from_millis(500);
/// A node that has not renewed for this long is given no cell and no new client.
pub(crate) const SILENT_AFTER: Duration = Duration::from_secs(2);
/// A node that has missed a renewal is looked for, in case its process has ended.
pub(crate) const MISSED_AFTER: Duration = Duration::from_millis(750);
/// Between two readings of the registry, and while a cell is on its way.
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(200);
pub(crate) const LOOK_EAGERLY_EVERY: Duration = Duration::from_millis(40);
