//! What a handshake settles for the life of its connection.

use std::time::Duration;

#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub(crate) user: String,
    /// The user may publish under another's `user_id`.
    pub(crate) may_impersonate: bool,
    pub(crate) vhost: String,
    pub(crate) channel_max: u16,
    pub(crate) frame_max: u32,
    /// Zero means no heartbeats.
    pub(crate) heartbeat: Duration,
    /// The client understands `connection.blocked`.
    pub(crate) hears_blocked: bool,
    /// The client understands a `basic.cancel` from the server.
    pub(crate) hears_cancel: bool,
    /// The client expects `basic.qos` to change its running consumers.
    pub(crate) changes_running_qos: bool,
}

#[cfg(test)]
impl Terms {
    pub(crate) fn example() -> Self {
        Self {
            user: "guest".into(),
            may_impersonate: false,
            vhost: "/".into(),
            channel_max: 3,
            frame_max: 4096,
            heartbeat: Duration::ZERO,
            hears_blocked: true,
            hears_cancel: true,
            changes_running_qos: false,
        }
    }
}
