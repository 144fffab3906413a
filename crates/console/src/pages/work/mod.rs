//! The forms that redrive, replay, move and erase. Each counts first.
//!
//! Invariant: a form acts only on the fields that its count was made of. If one was edited since, it
//! counts again.

mod erase;
mod moving;
mod redrive;
mod replay;

use std::sync::Arc;

use askama::Template;
use fanq_access::Operation as Need;
use fanq_broker::Progress;
use fanq_model::GroupInfo;

pub(crate) use self::erase::Erase;
pub(crate) use self::moving::Move;
pub(crate) use self::redrive::Redrive;
pub(crate) use self::replay::Replay;
use super::pick::Pick;
use crate::form::Form;
use crate::frame::{Frame, Tab};
use crate::outcomes::Outcome;
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::show::words;

/// The name, the label and the help of a text field.
type Field = (&'static str, &'static str, &'static str);

const FILTER: Field =
    ("filter", "Filter", "Optional. Only the messages that match, such as :order = 17");

/// One run, or its count.
pub(crate) struct Run<'a> {
    visit: &'a PageRequest,
    pick: &'a Pick,
    form: &'a Form,
    is_dry_run: bool,
    progress: Arc<Progress>,
}

#[derive(Default)]
pub(crate) struct Tally {
    headline: String,
    notes: Vec<String>,
    /// Whether acting would do nothing.
    is_idle: bool,
    /// Fields that the run must have, to act on just what was counted.
    pinned: Form,
}

pub(crate) trait Work: 'static {
    const ACTION: &str;
    const IS_DESTRUCTIVE: bool = false;
    /// Beside the group and the place.
    const FIELDS: &[Field];

    fn need(pick_from: &str) -> Need;
    /// The heading, and a sentence on what it does.
    fn describe(pick: &Pick) -> (String, &'static str);
    fn picks_a_group(pick: &Pick) -> bool {
        pick.is_of_a_group()
    }
    /// Whether the form has enough to count.
    fn is_ready(_: &Form) -> bool {
        true
    }
    fn run(run: Run<'_>) -> impl Future<Output = PageResult<Tally>> + Send;
}

#[derive(Template)]
#[template(path = "work.html")]
struct Page {
    frame: Frame,
    pick: Pick,
    heading: String,
    description: &'static str,
    action: &'static str,
    is_destructive: bool,
    /// Empty if it takes none.
    groups: Vec<Arc<GroupInfo>>,
    fields: &'static [Field],
    form: Form,
    /// With the fields that it was made of.
    tally: Option<(Tally, String)>,
    refusal: Option<Problem>,
}

/// The fields that decide which messages are meant.
fn choice<W: Work>(pick: &Pick, form: &Form) -> Form {
    let own = W::FIELDS.iter().map(|&(name, ..)| name);
    own.fold(pick.fields.clone(), |all, name| all.with(name, form.get(name).trim()))
}

async fn open<W: Work>(visit: &PageRequest, form: &Form) -> PageResult<Pick> {
    let need = W::need(form.get("from"));
    let pick = Pick::of(visit, form, need).await?;
    match W::picks_a_group(&pick) {
        true => pick.scene.require_on(need, &pick.group)?,
        false => pick.scene.require(need)?,
    }
    Ok(pick)
}

async fn count<W: Work>(
    visit: &PageRequest,
    pick: Pick,
    given: &Form,
    mut refusal: Option<Problem>,
) -> PageResult {
    let (form, mut tally) = (choice::<W>(&pick, given), None);
    if refusal.is_none() && (W::is_ready(&form) || given.has("count")) {
        let run =
            Run { visit, pick: &pick, form: &form, is_dry_run: true, progress: visit.watch(given) };
        match W::run(run).await {
            Ok(counted) => tally = Some((counted, form.encoded())),
            Err(problem) => refusal = Some(problem),
        }
    }
    let ((heading, description), need) = (W::describe(&pick), W::need(form.get("from")));
    let groups = pick.scene.groups_allowing(need).filter(|_| W::picks_a_group(&pick));
    let page = Page {
        frame: visit.frame_of(&pick.scene, Tab::Messages),
        groups: groups.cloned().collect(),
        heading,
        description,
        action: W::ACTION,
        is_destructive: W::IS_DESTRUCTIVE,
        fields: W::FIELDS,
        pick,
        form,
        tally,
        refusal,
    };
    show_form(&page, page.refusal.as_ref())
}

pub(crate) async fn ask<W: Work>(visit: PageRequest) -> PageResult {
    count::<W>(&visit, open::<W>(&visit, &visit.query).await?, &visit.query, None).await
}

pub(crate) async fn act<W: Work>(visit: PageRequest) -> PageResult {
    let (pick, given) = (open::<W>(&visit, &visit.form).await?, &visit.form);
    let form = choice::<W>(&pick, given);
    if given.has("count") || given.get("counted") != form.encoded() {
        return count::<W>(&visit, pick, &given.clone().with("count", "again"), None).await;
    }
    let pinned = Form::parse(given.get("pinned").as_bytes());
    let pins = W::FIELDS.iter().map(|&(name, ..)| name).filter(|name| pinned.has(name));
    let form = pins.fold(form, |form, name| form.with(name, pinned.get(name)));
    let run = Run {
        visit: &visit,
        pick: &pick,
        form: &form,
        is_dry_run: false,
        progress: visit.watch(given),
    };
    match W::run(run).await {
        Ok(Tally { headline, notes, .. }) => {
            // The filter of an erasure may name a person, and what it matched is gone in any case.
            let list = pick.url(&pick.fields.clone().with("filter", ""));
            let has_list = pick.allows(Need::PeekMessages);
            Ok(visit.go_to(
                &if has_list { list } else { pick.scene.queue.url() },
                Outcome::new(headline, notes),
            ))
        }
        Err(refusal) => count::<W>(&visit, pick, given, Some(refusal)).await,
    }
}

/// As in "Would move 3 messages", or "Moved 3 messages".
fn amount(is_dry_run: bool, [verb, past]: [&str; 2], messages: u64) -> String {
    let opening = if is_dry_run { format!("This would {verb}") } else { past.into() };
    format!("{opening} {}", words::counted(messages, "message"))
}
