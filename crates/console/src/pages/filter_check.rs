//! What the filter editor shows as one types: the mistake in its place, or the stored messages that
//! would match.

use askama::Template;
use fanq_access::Operation;
use fanq_filter::Filter;
use fanq_service::Search;

use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::respond::show;
use crate::show::message::Message;
use crate::show::words::{count, counted};

const SAMPLES: usize = 3;
/// The answer must keep up with the typing.
const MAX_EXAMINED: u64 = 40_000;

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
    let (scene, source) = (visit.scene().await?, visit.query.get("filter"));
    let filter = match Filter::parse(source, visit.service().rules().syntax) {
        Ok(filter) => filter,
        Err(mistake) => {
            let at = mistake.span();
            let marked = Some([&source[..at.start], &source[at.clone()], &source[at.end..]]);
            return show(&Fragment { marked, verdict: mistake.to_string(), ..Fragment::default() });
        }
    };
    let warnings = filter.warnings().iter().map(ToString::to_string).collect();
    if !scene.may(Operation::PeekMessages) {
        return show(&Fragment {
            verdict: "The filter is valid.".into(),
            warnings,
            ..Fragment::default()
        });
    }
    let search = Search { max_examined: MAX_EXAMINED, ..Search::new(filter, SAMPLES) };
    let page = visit.service().try_filter(&visit.caller, scene.queue.address(), search).await?;
    let (matched, examined) = (count(page.matched), counted(page.examined, "stored message"));
    let verdict = match (page.examined, page.is_partial) {
        (0, _) => "The filter is valid. The queue holds no message to try it on.".into(),
        (_, false) => format!("Matches {matched} of {examined}."),
        (_, true) => format!("Matches {matched} of the oldest {examined}."),
    };
    let samples = page.messages.iter().map(Message::new).collect();
    show(&Fragment { marked: None, verdict, warnings, samples })
}
