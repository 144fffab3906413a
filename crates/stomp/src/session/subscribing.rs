//! Starting and ending the subscriptions of a session.

use super::Session;
use crate::fault::Cause;
use crate::handshake::Terms;
use crate::subscription::SubscribeRequest;
use crate::wire::Frame;

const MAX_SUBSCRIPTIONS: usize = 64;

impl Session {
    pub(super) async fn wish(&self, frame: &Frame) -> Result<SubscribeRequest, Cause> {
        let id = self.terms.subscription_id(frame)?;
        if self.subscriptions.iter().any(|subscription| subscription.id == id)
            || self.link.as_ref().is_some_and(|link| link.has_subscription(id))
        {
            return Err("a subscription has this id already; choose another".into());
        }
        if self.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            let limit = format!("a connection has at most {MAX_SUBSCRIPTIONS} subscriptions");
            return Err(format!("{limit}; end one, or open another connection").into());
        }
        let Terms { version, caller, .. } = &self.terms;
        SubscribeRequest::checked(frame, id, *version, self.service.broker(), caller, &self.options)
            .await
    }

    pub(super) async fn unsubscribe(&mut self, frame: &Frame) -> Result<(), Cause> {
        let id = self.terms.subscription_id(frame)?;
        let at = self.subscriptions.iter().position(|subscription| subscription.id == id);
        let at = at.ok_or("no subscription has this id; give the one from SUBSCRIBE")?;
        let subscription = self.subscriptions.swap_remove(at);
        self.former.retain(|place| *place != subscription.place);
        self.former.push_front(subscription.place.clone());
        self.former.truncate(MAX_SUBSCRIPTIONS);
        subscription.end().await;
        Ok(())
    }

    pub(super) async fn end_subscriptions(&mut self) {
        while let Some(subscription) = self.subscriptions.pop() {
            subscription.end().await;
        }
    }
}
