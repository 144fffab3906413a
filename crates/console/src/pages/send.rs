//! Sends a test message, or only tries it, and shows clause by clause who takes it.

use askama::Template;
use fanq_access::Operation as Need;
use fanq_engine::{Forecast, GroupForecast, Outcome as Fate, Published};
use fanq_filter::Value;
use fanq_message::Draft;
use fanq_model::Side;
use fanq_model::bounds::Bounds;

use super::table_text;
use crate::form::Form;
use crate::frame::{Frame, Tab};
use crate::outcomes::Outcome;
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::scene::Scene;
use crate::show::words::{self, count, counted};

const MAX_GROUPS: usize = 30;

/// A larger body is not kept for the form that follows a send.
const MAX_KEPT_BYTES: usize = 64 * 1024;

#[derive(Template)]
#[template(path = "send.html")]
struct Page<'a> {
    frame: Frame,
    scene: Scene,
    form: &'a Form,
    refusal: Option<Problem>,
    trial: Option<&'a Trial>,
}

pub(crate) struct Trial {
    tone: &'static str,
    headline: String,
    /// Of a message that was sent.
    url: Option<String>,
    groups: Vec<GroupForecast>,
    omitted: Option<String>,
}

fn page(
    visit: &PageRequest,
    scene: Scene,
    form: &Form,
    tried: Result<Option<&Trial>, Problem>,
) -> PageResult {
    let (frame, refusal) = (visit.frame_of(&scene, Tab::Send), tried.clone().err());
    let page = Page { frame, scene, form, refusal, trial: tried.ok().flatten() };
    show_form(&page, page.refusal.as_ref())
}

pub(crate) async fn ask(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    if !scene.may(Need::ExplainMessage) {
        scene.require(Need::PutMessages)?;
    }
    match &visit.outcome().unwrap_or_default().sent {
        Some((form, trial)) => page(&visit, scene, form, Ok(Some(trial))),
        None => page(&visit, scene, &Form::default(), Ok(None)),
    }
}

pub(crate) async fn send(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    match try_out(&visit, &scene).await {
        Ok(trial) if visit.form.has("send") => {
            let form = Some(&visit.form).filter(|form| form.encoded().len() <= MAX_KEPT_BYTES);
            let sent = Some((form.cloned().unwrap_or_default(), trial));
            Ok(visit.go_to(
                &(scene.queue.url() + "/send#result"),
                Outcome { sent, ..Outcome::default() },
            ))
        }
        tried => page(&visit, scene, &visit.form, tried.as_ref().map(Some).map_err(Problem::clone)),
    }
}

fn attributes(text: &str) -> PageResult<Vec<(&str, &str)>> {
    let pair = |(key, value): (_, Option<_>)| {
        let why =
            || Problem::invalid(format!("The attribute {key} has no value; write {key}=value."));
        Ok((key, value.ok_or_else(why)?))
    };
    table_text::lines(text, "attributes")?.into_iter().map(pair).collect()
}

fn draft(visit: &PageRequest) -> PageResult<Draft> {
    let (form, channel) = (&visit.form, visit.form.get("channel").trim());
    let attributes = attributes(form.get("attributes"))?;
    let values = attributes.iter().map(|&(key, text)| (key, Value::Text(text.as_bytes())));
    let fits =
        Bounds::CHANNEL_CHARS.in_force(visit.service().rules().oci_limits).check_chars(channel);
    fits.map_err(|why| Problem::invalid(format!("The channel {why}")))?;
    Draft::native(&mut Default::default(), channel, values, form.get("body").as_bytes())
        .map_err(Problem::invalid)
}

async fn try_out(visit: &PageRequest, scene: &Scene) -> PageResult<Trial> {
    let (service, caller, queue) = (visit.service(), &visit.caller, &scene.queue);
    let (draft, is_sent) = (draft(visit)?, visit.form.has("send"));
    let (mut fate, mut groups) = (Fate::Accepted, Vec::new());
    if !is_sent || scene.may(Need::ExplainMessage) {
        Forecast { outcome: fate, groups } =
            service.explain(caller, queue.address(), draft.clone()).await?.1;
    }
    let (mut opening, mut url) = ("Not sent. It would be".to_owned(), None);
    if is_sent {
        let backlog =
            service.backlog(caller, Need::PutMessages, queue.address(), Side::Live).await?;
        let Published { id, outcome, is_repeat, .. } = backlog.publish(vec![draft]).await?[0];
        url = scene.groups_allowing(Need::PeekMessages).next().map(|_| queue.message_url(id.0));
        if is_repeat {
            let headline =
                format!("Not stored. Its x-dedup-id makes it a repeat of message {}.", id.0);
            return Ok(Trial { tone: "warn", headline, url, groups: Vec::new(), omitted: None });
        }
        (opening, fate) = (format!("Sent as message {}, and", id.0), outcome);
    }
    let all = groups.len();
    groups.retain(|it| scene.shows_settings_of(&it.group));
    let takers = count(groups.iter().filter(|it| it.takes()).count() as u64);
    let (tone, fate) = match fate {
        Fate::Accepted if groups.len() < all.max(1) => {
            ("good", "taken by at least one group".into())
        }
        Fate::Accepted => {
            ("good", format!("taken by {takers} of {}", counted(all as u64, "group")))
        }
        Fate::Kept => ("warn", "kept as unmatched, since no group takes it".into()),
        Fate::Dropped if queue.info.settings.history.is_some() => {
            ("warn", "taken by no group, so only a replay from the history can deliver it".into())
        }
        Fate::Dropped => ("bad", "dropped, since no group takes it".into()),
    };
    // Near misses come before the other misses, since those are what one is looking for.
    let has_hint =
        |group: &GroupForecast| group.explanation.clauses.iter().any(|it| it.hint.is_some());
    groups.sort_by_key(|group| (!group.takes(), !has_hint(group)));
    let omitted = groups.split_off(groups.len().min(MAX_GROUPS)).len() as u64;
    let omitted = (omitted > 0).then(|| counted(omitted, "more group"));
    Ok(Trial { tone, headline: format!("{opening} {fate}."), url, groups, omitted })
}
