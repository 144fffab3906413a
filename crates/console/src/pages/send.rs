//! Sends a test message, or only tries it, and shows clause by clause who takes it.

use askama::Template;
use fanq_access::Operation;
use fanq_engine::{GroupForecast, Outcome};
use fanq_filter::Value;
use fanq_message::Draft;
use fanq_model::Side;
use fanq_model::bounds::Bounds;

use crate::form::Form;
use crate::frame::{Frame, Tab};
use crate::problem::{PageResult, Problem};
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::show::words::{self, count, counted};

const MAX_GROUPS: usize = 30;

#[derive(Template)]
#[template(path = "send.html")]
struct Page {
    frame: Frame,
    form: Form,
    refusal: Option<Problem>,
    trial: Option<Trial>,
}

struct Trial {
    tone: &'static str,
    headline: String,
    groups: Vec<GroupForecast>,
    omitted: Option<String>,
}

pub(crate) async fn ask(visit: PageRequest) -> PageResult {
    let frame = visit.frame_of(&visit.queue().await?, Tab::Send);
    show_form(&Page { frame, form: Form::default(), refusal: None, trial: None }, None)
}

pub(crate) async fn send(visit: PageRequest) -> PageResult {
    let queue = visit.queue().await?;
    let (trial, refusal) = match try_out(&visit, &queue).await {
        Ok(trial) => (Some(trial), None),
        Err(refusal) => (None, Some(refusal)),
    };
    let page =
        Page { frame: visit.frame_of(&queue, Tab::Send), form: visit.form.clone(), refusal, trial };
    show_form(&page, page.refusal.as_ref())
}

fn attributes(text: &str) -> PageResult<Vec<(&str, &str)>> {
    let mut all: Vec<(&str, &str)> = Vec::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        let wrong = |why| Problem::invalid(format!("Line {number} of the attributes {why}."));
        let pair = line.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
        let (key, value) = pair
            .filter(|(key, _)| !key.is_empty())
            .ok_or_else(|| wrong("must look like key=value"))?;
        if all.len() == 1000 || all.iter().any(|(earlier, _)| *earlier == key) {
            return Err(wrong("repeats a key, or is past the 1,000 that a form takes"));
        }
        all.push((key, value));
    }
    Ok(all)
}

async fn try_out(visit: &PageRequest, queue: &Queue) -> PageResult<Trial> {
    let (form, channel) = (&visit.form, visit.form.get("channel").trim());
    let attributes = attributes(form.get("attributes"))?;
    let values = attributes.iter().map(|&(key, text)| (key, Value::Text(text.as_bytes())));
    let (service, caller) = (visit.service(), &visit.caller);
    let fits = Bounds::CHANNEL_CHARS.in_force(service.rules().oci_limits).check_chars(channel);
    fits.map_err(|why| Problem::invalid(format!("The channel {why}")))?;
    let draft =
        Draft::native(&mut Default::default(), channel, values, form.get("body").as_bytes())
            .map_err(Problem::invalid)?;
    let (_, mut forecast) = service.explain(caller, queue.address(), draft.clone()).await?;
    let mut opening = "Not sent. It would be".to_owned();
    if form.has("send") {
        let backlog =
            service.backlog(caller, Operation::PutMessages, queue.address(), Side::Live).await?;
        opening = format!("Sent as message {}, and", backlog.publish(vec![draft]).await?[0].id.0);
    }
    let (all, takers) =
        (forecast.groups.len(), forecast.groups.iter().filter(|it| it.takes()).count());
    let (tone, fate) = match forecast.outcome {
        Outcome::Accepted => (
            "good",
            format!("taken by {} of {}", count(takers as u64), counted(all as u64, "group")),
        ),
        Outcome::Kept => ("warn", "kept as unmatched, since no group takes it".into()),
        Outcome::Dropped => ("bad", "dropped, since no group takes it".into()),
    };
    // Near misses come before the other misses, since those are what one is looking for.
    let has_hint =
        |group: &GroupForecast| group.explanation.clauses.iter().any(|it| it.hint.is_some());
    forecast.groups.sort_by_key(|group| (!group.takes(), !has_hint(group)));
    forecast.groups.truncate(MAX_GROUPS);
    let omitted = (all > MAX_GROUPS).then(|| counted((all - MAX_GROUPS) as u64, "more group"));
    Ok(Trial { tone, headline: format!("{opening} {fate}."), groups: forecast.groups, omitted })
}
