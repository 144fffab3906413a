//! Signing in and out, and keeping a form that was sent without a session.
//!
//! Invariant: a kept form lives only in the page, comes back only in the body of a POST from this
//! site, and is sent on only by the person who has been shown it.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use data_encoding::BASE64URL_NOPAD;
use fanq_access::{Caller, Operation, Peer};
use fanq_cluster::Key;
use fanq_http::forward::{Diverted, to_owner};
use fanq_model::Ocid;
use fanq_service::Address;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::Console;
use crate::form::Form;
use crate::frame::Frame;
use crate::problem::{PageResult, Problem};
use crate::request::{MAX_FORM_BYTES, read_form};
use crate::respond::{show, show_form};
use crate::show::words::group_name;

const PATH: &str = "/console/login";
const HOME: &str = "/console";
/// For a name and a password.
const SMALL_FORM_BYTES: usize = 8 * 1024;
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// For the name of a kept form's queue, which a sign-in can do without.
const NAME_TIMEOUT: Duration = Duration::from_secs(2);
/// Bounds the memory that strangers can take with forms that they never finish.
static LARGE_FORMS: Semaphore = Semaphore::const_new(16);

#[derive(Template)]
#[template(path = "login.html")]
struct Page {
    frame: Frame,
    user: String,
    /// The query of the page's own address, which says where to go on to.
    query: String,
    /// In base64.
    kept: Option<String>,
    refusal: Option<Problem>,
}

impl Page {
    fn leading_to(next: &str) -> Self {
        Self {
            frame: Frame::titled("Sign in"),
            user: String::new(),
            query: Form::default().with("next", next).query(),
            kept: None,
            refusal: None,
        }
    }
}

#[derive(Template)]
#[template(path = "resend.html")]
struct Resend {
    frame: Frame,
    url: String,
    /// What the form is about: pairs of a label and a name.
    subject: Vec<(&'static str, String)>,
    back: String,
    fields: Vec<(String, String)>,
}

impl Resend {
    /// Only the first field of a name counts. Those that nobody typed are left out.
    fn shown_fields(&self) -> Vec<&(String, String)> {
        let mut names = foldhash::HashSet::from_iter(["shown", "counted", "pinned", "progress"]);
        self.fields.iter().filter(|(name, text)| names.insert(name) && !text.is_empty()).collect()
    }
}

/// A link must not be able to send a person elsewhere once they have signed in.
fn next_of(head: &Parts) -> String {
    let query = Form::parse(head.uri.query().unwrap_or_default().as_bytes());
    let is_ours = |url: &&str| {
        let path = url.split(['?', '#']).next().unwrap_or_default().to_ascii_lowercase();
        (path == HOME || path.starts_with("/console/"))
            && url.starts_with(HOME)
            && url.bytes().all(|byte| byte.is_ascii_graphic())
            && !["..", "%2e", "\\"].iter().any(|way_up| path.contains(way_up))
    };
    Some(query.get("next")).filter(is_ours).unwrap_or(HOME).into()
}

async fn read_from_stranger(body: Body, max_bytes: usize) -> PageResult<Bytes> {
    let is_small = body.size_hint().upper().is_some_and(|it| it <= SMALL_FORM_BYTES as u64);
    let read = async {
        let _turn = if is_small { None } else { LARGE_FORMS.acquire().await.ok() };
        read_form(body, max_bytes).await
    };
    let late = "The form did not arrive in time, so nothing was done. Send it again.";
    timeout(READ_TIMEOUT, read)
        .await
        .map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, late))?
}

/// The answer to a browser that has no session.
pub(crate) async fn demand(head: &Parts, body: Body) -> PageResult {
    let mut page = Page::leading_to(head.uri.path_and_query().map_or("", |it| it.as_str()));
    if head.method.is_safe() {
        return Ok(Redirect::to(&format!("{PATH}{}", page.query)).into_response());
    }
    page.kept = Some(BASE64URL_NOPAD.encode(&read_from_stranger(body, MAX_FORM_BYTES).await?));
    Ok((StatusCode::UNAUTHORIZED, show(&page)?).into_response())
}

pub(crate) async fn ask(State(console): State<Arc<Console>>, head: Parts) -> PageResult {
    if console.authenticator.is_open() {
        Ok(Redirect::to(HOME).into_response())
    } else {
        show(&Page::leading_to(&next_of(&head)))
    }
}

pub(crate) async fn sign_in(State(console): State<Arc<Console>>, request: Request) -> PageResult {
    let (head, body) = request.into_parts();
    let max_bytes = SMALL_FORM_BYTES + BASE64URL_NOPAD.encode_len(MAX_FORM_BYTES);
    let body = read_from_stranger(body, max_bytes).await?;
    let (form, next) = (Form::parse(&body), next_of(&head));
    let (user, password) = (form.get("user").trim(), form.get("password").as_bytes());
    if user.len() + password.len() > SMALL_FORM_BYTES {
        return Err(Problem::invalid("The user or the password is too long."));
    }
    let kept = form.is_given("kept").then(|| form.get("kept"));
    let refuse = |refusal| {
        let (user, kept) = (user.into(), kept.map(Into::into));
        let page = Page { user, kept, refusal: Some(refusal), ..Page::leading_to(&next) };
        show_form(&page, page.refusal.as_ref())
    };
    let Ok(caller) = console.authenticator.sign_in(user, password, Peer::of(&head)).await else {
        return refuse(Problem::new(
            StatusCode::UNAUTHORIZED,
            "The user or the password is wrong.",
        ));
    };
    let kept_form = kept.and_then(|kept| BASE64URL_NOPAD.decode(kept.as_bytes()).ok());
    let answer = match kept_form.filter(|_| next != HOME) {
        Some(kept_form) => {
            // Only the node that has the queue knows its name, and any node can open the session.
            if let Some(queue) = Ocid::parse(after("queues", &next))
                && let Err(Diverted::Answered(answer)) =
                    to_owner(console.service.cluster(), &head, &body, Key::Id(queue.cell)).await
                && answer.status().is_success()
            {
                return Ok(answer.map(Body::from));
            }
            offer_again(&console, &caller, &next, &kept_form).await?
        }
        None => Redirect::to(&next).into_response(),
    };
    match console.sessions.open(&caller).await {
        Ok(token) => Ok(with_cookie(&console, &head, &token, answer)),
        Err(problem) => refuse(problem),
    }
}

fn segments(url: &str) -> impl Iterator<Item = &str> {
    url.split('?').next().unwrap_or_default().split('/')
}

/// The segment of the path that follows `word`, or nothing.
fn after<'a>(word: &str, url: &'a str) -> &'a str {
    segments(url).skip_while(|segment| *segment != word).nth(1).unwrap_or_default()
}

async fn offer_again(console: &Console, caller: &Caller, url: &str, form: &[u8]) -> PageResult {
    let (queue, group) = (after("queues", url), after("groups", url));
    let words = segments(url).skip(2).filter(|it| ![queue, group, "queues"].contains(it));
    let mut subject = vec![("Form", Vec::from_iter(words).join(" › ").replace('-', " "))];
    let mut back = HOME.to_owned();
    if !queue.is_empty() {
        let at = Address::queue_id(queue).group(Some(group).filter(|ocid| !ocid.is_empty()));
        let found = timeout(NAME_TIMEOUT, console.service.find(caller, Operation::GetQueue, at));
        let found = found.await.ok().and_then(Result::ok);
        let names =
            found.as_ref().map(|it| (&*it.queue.settings.display_name, group_name(&it.group)));
        let (queue_name, group_name) = names.unwrap_or((queue, group));
        subject.push(("Queue", queue_name.into()));
        subject.extend((!group.is_empty()).then(|| ("Group", group_name.into())));
        back = format!("{HOME}/queues/{queue}");
    }
    let mut frame = Frame::titled("Send the form again?");
    frame.user = caller.name().map(Into::into);
    let fields = form_urlencoded::parse(form).into_owned().collect();
    show(&Resend { frame, url: url.into(), subject, back, fields })
}

fn with_cookie(console: &Console, head: &Parts, token: &str, answer: Response) -> Response {
    ([(SET_COOKIE, console.sessions.cookie(head, token))], answer).into_response()
}

/// It asks nothing of the session, whose user may be gone, and takes the cookie whatever happens.
pub(crate) async fn sign_out(State(console): State<Arc<Console>>, head: Parts) -> Response {
    let answer = match console.sessions.close(&head).await {
        Ok(()) => Redirect::to(PATH).into_response(),
        Err(Problem { status, message }) => {
            let why = "This browser is signed out, but a copy of its cookie would still work";
            Problem::new(status, format!("{why}: {message}")).into_response()
        }
    };
    with_cookie(&console, &head, "", answer)
}
