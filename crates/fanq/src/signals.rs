//! Turns the first SIGTERM or Ctrl-C into a request to stop, and the second into an exit.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

#[derive(Clone)]
pub(crate) struct Stop(watch::Receiver<bool>);

impl Stop {
    /// From here on a signal no longer ends the process by itself.
    pub(crate) fn on_signal() -> io::Result<Self> {
        Self::on_signal_or_exit_after(|| {})
    }

    /// The second signal runs `clean_up` before it ends the process.
    pub(crate) fn on_signal_or_exit_after(
        clean_up: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let (request, requested) = watch::channel(false);
        tokio::spawn(async move {
            loop {
                let kind = tokio::select! {
                    _ = interrupt.recv() => SignalKind::interrupt(),
                    _ = terminate.recv() => SignalKind::terminate(),
                };
                if request.send_replace(true) {
                    clean_up();
                    // What a shell reports for a process that the signal killed.
                    std::process::exit(128 + kind.as_raw_value());
                }
            }
        });
        Ok(Self(requested))
    }

    pub(crate) fn is_requested(&self) -> bool {
        *self.0.borrow()
    }

    pub(crate) async fn requested(&mut self) {
        // The sender goes only with the runtime, and that is a stop too.
        let _ = self.0.wait_for(|&requested| requested).await;
    }
}
