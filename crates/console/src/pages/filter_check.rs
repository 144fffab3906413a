//! What the filter editor shows as one types: the mistake in its place, or the stored messages that
//! would match.

use askama::Template;
use fanq_access::Operation;
use fanq_filter::Filter;
use fanq_model::MessageId;

use super::messages::MAX_EXAMINED;
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::respond::show;
use crate::show::message::Message;
use crate::show::words::{count, counted};

const SAMPLES: usize = 3;

#[derive(Default, Template)]
#[template(path = "filter_check.html")]
struct Fragment<'a> {
    /// The source before, at and after a mistake.
    marked: Option<[&'a str; 3]>,
    verdict: String,
    warnings: Vec<String>,
    samples: Vec<Message>,
}

pub(crate) async fn check(visit: PageRequest) -> PageResult {
    let (queue, source) = (visit.queue().await?, visit.query.get("filter"));
    let filter = match Filter::parse(source, visit.service().rules().syntax) {
        Ok(filter) => filter,
        Err(mistake) => {
            let at = mistake.span();
            let marked = Some([&source[..at.start], &source[at.clone()], &source[at.end..]]);
            return show(&Fragment { marked, verdict: mistake.to_string(), ..Fragment::default() });
        }
    };
    let warnings = filter.warnings().iter().map(ToString::to_string).collect();
    if !visit.caller.may(Operation::PeekMessages, &queue.target()) {
        return show(&Fragment {
            verdict: "The filter is valid.".into(),
            warnings,
            ..Fragment::default()
        });
    }
    let search = fanq_service::Search {
        filter,
        after: MessageId::default(),
        limit: SAMPLES,
        max_examined: MAX_EXAMINED,
    };
    let page = visit.service().try_filter(&visit.caller, queue.address(), search).await?;
    let (matched, examined) = (count(page.matched), counted(page.examined, "stored message"));
    let verdict = match (page.examined, page.is_partial) {
        (0, _) => "The filter is valid. The queue holds no message to try it on.".into(),
        (_, false) => format!("Matches {matched} of {examined}."),
        (_, true) => format!("Matches {matched} of the oldest {examined}."),
    };
    let samples = page.messages.iter().map(Message::new).collect();
    show(&Fragment { marked: None, verdict, warnings, samples })
}
