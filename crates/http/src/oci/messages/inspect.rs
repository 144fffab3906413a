//! GetStats and ListChannels.

use std::sync::Arc;

use fanq_service::Backlog;
use serde_json::json;

use crate::oci::paging::{Key, Order, Paging};
use crate::server::call::Call;
use crate::server::error::ApiError;
use crate::server::reply::Reply;
use crate::v1::views::counts;

pub(super) async fn stats(call: &Call, backlog: &Backlog) -> Result<Reply, ApiError> {
    let channel = call.query().text_of("channelId", call.api.limits.channel_chars)?;
    let [own, dead] = backlog.stats(channel.clone()).await?;
    let mut body = json!({ "queue": counts(own), "dlq": counts(dead) });
    if let Some(channel) = channel {
        body["channelId"] = channel.into();
    }
    if let Some(group) = call.query().text("consumerGroupId") {
        body["consumerGroupId"] = group.into();
    }
    Ok(Reply::json(&body))
}

pub(super) async fn channels(call: &Call, backlog: &Backlog) -> Result<Reply, ApiError> {
    let paging = Paging::asked(call.query(), Order::Channels)?;
    let wanted = call.query().text_of("channelFilter", call.api.limits.channel_chars)?;
    let (after, needed) = (paging.after_name().map(str::to_owned), paging.items_needed());
    let names = match wanted {
        None => backlog.channels(after, needed).await?.into_iter().map(|(name, _)| name).collect(),
        Some(name) => {
            let [own, _] = backlog.stats(Some(name.clone())).await?;
            Vec::from_iter((!name.is_empty() && own.held() > 0).then(|| Arc::<str>::from(name)))
        }
    };
    Ok(paging.reply(names, |name| Key::name(name), |name| name.as_ref().into()))
}
