//! Closing one connection.

use fanq_broker::Cell;
use fanq_engine::ClientReport;

use super::cells::go_to_list;
use super::confirm::Confirm;
use super::connections::{connection_key, is_stomp};
use crate::frame::Section;
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::show::words::counted;

fn is_shown(visit: &PageRequest, client: &ClientReport) -> bool {
    connection_key(visit.named_cell(), client) == visit.query.get("connection")
}

async fn find(visit: &PageRequest) -> PageResult<(Cell, ClientReport)> {
    let (service, cell) = (visit.service(), visit.named_cell());
    Ok(service.connection_to_close(&visit.caller, cell, |it| is_shown(visit, it)).await?)
}

fn consequence(client: &ClientReport) -> String {
    let held = counted(client.held as u64, "unacknowledged message");
    let mut text = format!("{held} will return to be delivered again.");
    if client.exclusive_queues > 0 {
        let queues = counted(client.exclusive_queues as u64, "exclusive queue");
        text += &format!(" It has {queues}, which will be deleted with all messages.");
    }
    let mut declarations = client.consumers.iter().map(|it| &it.queue.settings.declaration);
    if declarations.any(|it| it.auto_delete && !it.exclusive) {
        text += " An auto-delete queue that loses its last consumer is deleted with all messages.";
    }
    if is_stomp(client) {
        text += " Messages of its subscriptions by OCID are not in that count.";
    }
    text + " The client may connect again."
}

pub(crate) async fn ask(visit: PageRequest) -> PageResult {
    let (_, client) = find(&visit).await?;
    let profile = &client.profile;
    let name =
        if profile.name.is_empty() { String::new() } else { format!(" “{}”", profile.name) };
    let question =
        format!("Close the connection{name} of {} from {}?", profile.user, profile.address);
    let frame = visit.frame("Close a connection", Section::Connections);
    let mut confirm =
        Confirm::new(frame, "/console/connections".into(), "Close connection", question);
    confirm.consequence = consequence(&client);
    confirm.show()
}

pub(crate) async fn close(visit: PageRequest) -> PageResult {
    let (cell, _) = find(&visit).await?;
    let (is_wanted, reason) = (|it: &_| is_shown(&visit, it), "closed by an operator");
    visit
        .service()
        .close_connections(&visit.caller, vec![cell], is_wanted, reason)
        .await?
        .whole()?;
    go_to_list("connections", "closed", "")
}
