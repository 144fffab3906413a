//! One message: all of it, and what has become of it in each group.

use askama::Template;
use fanq_access::Operation as Need;
use fanq_broker::Traced;
use fanq_engine::{GroupTrace, Listed, Whereabouts};
use fanq_filter::Filter;
use fanq_message::Payload;
use fanq_model::MessageId;
use fanq_service::{ErrorKind, Search, Traces, reason_for};

use crate::form::Form;
use crate::frame::{Frame, Tab};
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::scene::Scene;
use crate::show::message::{Message, cause};
use crate::show::words;

/// Of the messages that share a publisher's id.
const MAX_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "message.html")]
struct Page {
    frame: Frame,
    scene: Scene,
    query: Form,
    found: Vec<(Message, bool, Vec<Line>)>,
    has_more: bool,
    gap: Option<String>,
    refusal: Option<Problem>,
}

struct Line {
    group: String,
    tone: &'static str,
    state: &'static str,
    deliveries: u32,
    when: String,
    why: &'static str,
}

impl Line {
    fn of(trace: &GroupTrace, message: &(Listed, Result<Payload, String>)) -> Self {
        use Whereabouts::*;
        let (tone, state) = match trace.whereabouts {
            Waiting => ("accent", "waiting"),
            InFlight => ("good", "in flight"),
            Delayed => ("accent", "delayed"),
            Dead => ("warn", "dead"),
            NotHeld => ("quiet", "not held"),
            NotTaken => ("quiet", "not taken"),
            Deleted => ("good", "deleted"),
            Expired => ("bad", "expired"),
            Purged => ("bad", "purged"),
            DeadLettered => ("warn", "dead lettered"),
            Discarded => ("bad", "discarded"),
            Moved => ("quiet", "moved"),
        };
        let until = if matches!(trace.whereabouts, InFlight | Delayed) { "until " } else { "" };
        Self {
            group: words::group_name(&trace.group).into(),
            tone,
            state,
            deliveries: trace.deliveries,
            when: trace
                .time
                .map(|time| format!("{until}{}", words::time(time)))
                .unwrap_or_default(),
            why: trace.cause.map(cause).or_else(|| reason_for(trace, message)).unwrap_or_default(),
        }
    }
}

/// Fanq's own id has a `#` before it. Without one it may be that, or AMQP's `message-id`.
async fn trace(visit: &PageRequest, scene: &Scene, id: &str) -> PageResult<Vec<Traces>> {
    let find = async |id, filter| {
        let search =
            Search { progress: visit.watch(&visit.query), ..Search::new(filter, MAX_SHOWN) };
        visit.service().trace(&visit.caller, scene.queue.address(), (id, search)).await
    };
    let mut found = Vec::new();
    if let Ok(number) = id.strip_prefix('#').unwrap_or(id).parse() {
        match find(Some(MessageId(number)), Filter::default()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            traces if id.starts_with('#') => return Ok(vec![traces?]),
            traces => found.push(traces?),
        }
    }
    let source = format!(r#"@message-id = "{}""#, id.replace('\\', r"\\").replace('"', r#"\""#));
    let filter = Filter::parse(&source, fanq_filter::Syntax::WIDEST).map_err(Problem::invalid)?;
    found.push(find(None, filter).await?);
    Ok(found)
}

pub(crate) async fn show(visit: PageRequest) -> PageResult {
    let (scene, id) = (visit.scene().await?, visit.query.get("id").trim());
    let (mut found, mut has_more, mut gap) = (Vec::<(Message, _, _)>::new(), false, None);
    for traces in trace(&visit, &scene, id).await? {
        (has_more, gap) = (traces.page.next.is_some(), traces.gap);
        for (message, Traced { is_unmatched, groups }) in
            traces.page.messages.iter().zip(traces.traced)
        {
            let lines = groups.iter().map(|it| Line::of(it, message)).collect();
            found.push((Message::whole(message), is_unmatched, lines));
        }
    }
    found.sort_by_key(|(message, ..)| message.id);
    found.dedup_by_key(|(message, ..)| message.id);
    let hidden = if scene.may(Need::PeekMessages) { "" } else { " that you may see" };
    let missing = format!("The queue has no message{hidden} with that id.");
    let page = Page {
        frame: visit.frame_of(&scene, Tab::Messages),
        refusal: found.is_empty().then(|| ErrorKind::NotFound.because(missing).into()),
        query: visit.query.clone(),
        has_more,
        scene,
        found,
        gap,
    };
    show_form(&page, page.refusal.as_ref())
}
