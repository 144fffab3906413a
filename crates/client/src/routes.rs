//! Every route of `/v1`, with the types of its query, its body and its answer.
//!
//! Invariant: the client, the server's router and the OpenAPI document know a route only from here.

use std::marker::PhantomData;

use ::http::Method;
use fanq_cluster::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::types::*;

pub const BASE_PATH: &str = "/v1";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub struct Route<Query, Body, Answer> {
    /// In the metrics and in the OpenAPI document. It differs from that of every OCI operation.
    pub name: &'static str,
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    types: PhantomData<fn(Query, Body) -> Answer>,
}

macro_rules! routes {
    ($(#[doc = $summary:literal] $constant:ident = $name:ident: $method:ident $path:literal ($query:ty, $body:ty) -> $answer:ty;)+) => {$(
        #[doc = $summary]
        pub const $constant: Route<$query, $body, $answer> = Route {
            name: stringify!($name),
            method: Method::$method,
            path: $path,
            summary: $summary.trim_ascii(),
            types: PhantomData,
        };
    )+};
}

routes! {
    /// List the queues, with the messages in their primary groups
    LIST_QUEUES = SummarizeQueues: GET "/queues" (QueueQuery, Nothing) -> List<QueueSummary>;
    /// Create a queue, unless its name is in use in the cell
    CREATE_QUEUE = AddQueue: POST "/queues" (InCell, QueueFields) -> QueueView;
    /// Show a queue's settings, groups, counts, tags and consumers
    SHOW_QUEUE = InspectQueue: GET "/queues/{queue}" (InCell, Nothing) -> QueueView;
    /// Change the settings that are given; 409 if that would remove messages and is not confirmed
    CHANGE_QUEUE = ChangeQueue: PATCH "/queues/{queue}" (ChangeQuery, QueueFields) -> QueueView;
    /// Delete a queue with its groups and messages
    DELETE_QUEUE = RemoveQueue: DELETE "/queues/{queue}" (RemovalQuery, Nothing) -> Removed;
    /// Remove messages, also those in flight
    PURGE = PurgeMessages: POST "/queues/{queue}/actions/purge" (RemovalQuery, Purge) -> Removed;
    /// Show each group's backlog, consumers and running totals
    ACTIVITY = ListActivity: GET "/activity" (ActivityQuery, Nothing) -> List<QueueActivity>;

    /// List the groups that the caller may list or consume, the primary first
    LIST_GROUPS = ListGroups: GET "/queues/{queue}/groups" (InCell, Nothing) -> GroupList;
    /// Create a consumer group
    CREATE_GROUP = AddGroup: POST "/queues/{queue}/groups" (InCell, NewGroup) -> GroupView;
    /// Show a group's settings, counts, tags and consumers
    SHOW_GROUP = InspectQueueGroup: GET "/queues/{queue}/groups/{group}" (InCell, Nothing) -> GroupView;
    /// Change the settings that are given
    CHANGE_GROUP = ChangeQueueGroup: PATCH "/queues/{queue}/groups/{group}" (InCell, GroupFields) -> GroupView;
    /// Delete a group with its messages
    DELETE_GROUP = RemoveQueueGroup: DELETE "/queues/{queue}/groups/{group}" (RemovalQuery, Nothing) -> Removed;
    /// Create a consumer group in the queue that `queueId` names
    CREATE_GROUP_BY_ID = CreateGroup: POST "/groups" (InCell, NewGroup) -> GroupView;
    /// Show a group by its OCID; the primary's is its queue's
    SHOW_GROUP_BY_ID = InspectGroup: GET "/groups/{group}" (InCell, Nothing) -> GroupView;
    /// Change a group by its OCID
    CHANGE_GROUP_BY_ID = ChangeGroup: PATCH "/groups/{group}" (InCell, GroupFields) -> GroupView;
    /// Delete a group by its OCID
    DELETE_GROUP_BY_ID = RemoveGroup: DELETE "/groups/{group}" (RemovalQuery, Nothing) -> Removed;

    /// Publish messages, all or none; they are on disk when this answers
    SEND = SendMessages: POST "/queues/{queue}/messages" (InCell, NewMessages) -> Sent;
    /// Look at messages, without a lease or a delivery
    PEEK = PeekMessages: GET "/queues/{queue}/messages" (PeekQuery, Nothing) -> MessagePage;
    /// Lease messages, each of which comes again unless it is deleted in time
    RECEIVE = ReceiveMessages: POST "/queues/{queue}/actions/receive" (InCell, Receive) -> Received;
    /// Give leases a new end; 0 seconds hands the messages back
    EXTEND = ExtendLeases: POST "/queues/{queue}/actions/extend" (InCell, Receipts) -> Settled;
    /// Delete messages that were received
    DELETE = SettleMessages: POST "/queues/{queue}/actions/delete" (InCell, Receipts) -> Settled;
    /// Return dead letters to their group, or run unmatched messages through today's filters
    REDRIVE = RedriveMessages: POST "/queues/{queue}/actions/redrive" (InCell, Redrive) -> Redriven;
    /// Give a group the messages of a span of time that the queue still has, and the group has not
    REPLAY = ReplayMessages: POST "/queues/{queue}/actions/replay" (WorkQuery, Replay) -> Replayed;
    /// Say where some messages are in each group, or how they left it
    TRACE = TraceMessages: GET "/queues/{queue}/traces" (TraceQuery, Nothing) -> TracePage;
    /// Move a group's messages to another queue of the cell, each atomically
    MOVE = MoveMessages: POST "/queues/{queue}/actions/move" (WorkQuery, Move) -> Moved;
    /// Remove messages from every part of a queue, and their bytes from the storage
    ERASE = EraseMessages: POST "/queues/{queue}/actions/erase" (WorkQuery, Erase) -> Erased;
    /// Say how far the caller's own replay, trace, move or erasure has come
    PROGRESS = GetProgress: GET "/queues/{queue}/progress/{name}" (InCell, Nothing) -> Headway;
    /// Say which groups would get a message with these attributes, without publishing it
    EXPLAIN = ExplainMessage: POST "/queues/{queue}/actions/explain" (InCell, Explain) -> Explanation;
    /// Check a filter, and try it on a queue's stored messages
    CHECK_FILTER = CheckFilter: POST "/filters/actions/check" (InCell, CheckFilter) -> FilterCheck;

    /// List the exchanges
    LIST_EXCHANGES = ListExchanges: GET "/exchanges" (InCell, Nothing) -> List<ExchangeView>;
    /// Create a durable exchange
    CREATE_EXCHANGE = CreateExchange: POST "/exchanges" (InCell, NewExchange) -> ExchangeView;
    /// Show an exchange
    SHOW_EXCHANGE = InspectExchange: GET "/exchanges/{exchange}" (InCell, Nothing) -> ExchangeView;
    /// Change an exchange's alternate exchange
    CHANGE_EXCHANGE = ChangeExchange: PATCH "/exchanges/{exchange}" (InCell, ExchangeFields) -> ExchangeView;
    /// Delete an exchange with its bindings
    DELETE_EXCHANGE = DeleteExchange: DELETE "/exchanges/{exchange}" (InCell, Nothing) -> ExchangeView;
    /// List the bindings
    LIST_BINDINGS = ListBindings: GET "/bindings" (BindingQuery, Nothing) -> List<Binding>;
    /// Create a binding, unless it exists
    CREATE_BINDING = CreateBinding: POST "/bindings" (InCell, Binding) -> Binding;
    /// Delete a binding
    DELETE_BINDING = DeleteBinding: POST "/bindings/actions/delete" (InCell, Binding) -> Binding;

    /// Export all that outlives a restart, but for the messages
    EXPORT = ExportTopology: GET "/topology" (Nothing, Nothing) -> TopologyFile;
    /// Create and update what a topology describes; a mistake changes nothing
    APPLY = ApplyTopology: POST "/topology" (Nothing, ApplyTopology) -> TopologyPlan;

    /// Create what RabbitMQ's definitions describe; a mistake changes nothing
    IMPORT = ImportDefinitions: POST "/definitions" (Nothing, ImportDefinitions) -> TopologyPlan;

    /// List the queue policies
    LIST_POLICIES = ListQueuePolicies: GET "/queue-policies" (InCell, Nothing) -> List<QueuePolicyView>;
    /// Create or replace a queue policy; 409 if that would remove messages and is not confirmed
    SAVE_POLICY = SaveQueuePolicy: POST "/queue-policies" (ChangeQuery, QueuePolicyView) -> Changed;
    /// Delete a queue policy
    DELETE_POLICY = DeleteQueuePolicy: DELETE "/queue-policies/{name}" (PolicyRemovalQuery, Nothing) -> Changed;

    /// List the stored users, with their permissions
    LIST_USERS = ListUsers: GET "/users" (Nothing, Nothing) -> List<UserView>;
    /// Store a new user
    CREATE_USER = CreateUser: POST "/users" (Nothing, UserFields) -> Changed;
    /// Change a stored user's password or tags
    CHANGE_USER = ChangeUser: PATCH "/users/{name}" (Nothing, UserFields) -> Changed;
    /// Remove a stored user, and close their connections
    DELETE_USER = DeleteUser: DELETE "/users/{name}" (Nothing, Nothing) -> Changed;
    /// Replace a stored user's permissions in a cell, or on the routing keys of one exchange
    GRANT = GrantPermission: POST "/users/{name}/actions/grant" (Nothing, Permission) -> Changed;
    /// Take them away
    REVOKE = RevokePermission: POST "/users/{name}/actions/revoke" (Nothing, Permission) -> Changed;

    /// List the AMQP and STOMP connections
    LIST_CONNECTIONS = ListConnections: GET "/connections" (InCell, Nothing) -> List<ConnectionView>;
    /// Close connections, whose unacknowledged messages return
    CLOSE_CONNECTIONS = CloseConnections: POST "/connections/actions/close" (InCell, CloseConnections) -> List<ConnectionView>;

    /// List the cells
    LIST_CELLS = ListCells: GET "/cells" (Nothing, Nothing) -> List<CellSummary>;
    /// Create a cell
    CREATE_CELL = CreateCell: POST "/cells" (Nothing, NewCell) -> CellSummary;
    /// Change a cell's default queue type, or how its own database is reached
    CHANGE_CELL = ChangeCell: PATCH "/cells/{name}" (Nothing, CellChange) -> Nothing;
    /// Delete a cell with its queues, exchanges and messages
    DELETE_CELL = DeleteCell: DELETE "/cells/{name}" (Nothing, Nothing) -> Nothing;
    /// Move a cell to another node, where it stays until that node stops
    MOVE_CELL = MoveCell: POST "/cells/{name}/actions/move" (Nothing, CellMove) -> Nothing;
    /// Have a compartment's new queues made in this cell
    ASSIGN = AssignCompartment: POST "/cells/{name}/actions/assign" (Nothing, Assignment) -> Nothing;
    /// Show the nodes, and which of them serves each cell
    CLUSTER = GetCluster: GET "/cluster" (Nothing, Nothing) -> Status;
    /// This document
    OPENAPI = GetOpenApi: GET "/openapi.json" (Nothing, Nothing) -> serde_json::Value;
}

impl<Query, Body, Answer> Route<Query, Body, Answer> {
    pub fn has_body(&self) -> bool {
        matches!(self.method, Method::POST | Method::PATCH)
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
    }

    pub(crate) fn path_to(&self, names: &[&str]) -> String {
        let fill = |path: String, (parameter, name): (_, &&str)| {
            let escape = if is_dots(name) { "~" } else { "" };
            let segment = format!("{escape}{}", utf8_percent_encode(name, RESERVED));
            path.replace(&format!("{{{parameter}}}"), &segment)
        };
        self.parameters().zip(names).fold([BASE_PATH, self.path].concat(), fill)
    }
}

/// Clients and proxies drop the segments `.` and `..` however they are encoded, so such a name gets
/// a tilde in front. So does one that looks like the result.
fn is_dots(name: &str) -> bool {
    matches!(name.trim_start_matches('~'), "" | "." | "..")
}

/// The name that a decoded segment of a path stands for.
pub fn name_in(segment: &str) -> &str {
    segment.strip_prefix('~').filter(|name| is_dots(name)).unwrap_or(segment)
}
