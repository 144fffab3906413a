//! Every operation, the permission that it needs, and the lowest grant that gives each permission.

use std::fmt;

use crate::policy::{Resource, Verb};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    Inspect,
    Read,
    Produce,
    Consume,
    Update,
    Create,
    Delete,
    Move,
    GroupInspect,
    GroupRead,
    GroupUpdate,
    GroupCreate,
    GroupDelete,
    /// Ours: cells, exchanges, and what is shown of a cell as a whole.
    CellRead,
    CellManage,
}

impl Permission {
    /// Its name, the lowest verb that grants it, and the resource type that does besides `queues`.
    fn row(self) -> (&'static str, Verb, Option<Resource>) {
        let groups = Some(Resource::ConsumerGroup);
        match self {
            Self::Inspect => ("QUEUE_INSPECT", Verb::Inspect, None),
            Self::Read => ("QUEUE_READ", Verb::Read, None),
            Self::Produce => ("QUEUE_PRODUCE", Verb::Use, Some(Resource::Push)),
            Self::Consume => ("QUEUE_CONSUME", Verb::Use, Some(Resource::Pull)),
            Self::Update => ("QUEUE_UPDATE", Verb::Use, None),
            Self::Create => ("QUEUE_CREATE", Verb::Manage, None),
            Self::Delete => ("QUEUE_DELETE", Verb::Manage, None),
            Self::Move => ("QUEUE_MOVE", Verb::Manage, None),
            Self::GroupInspect => ("QUEUE_CONSUMER_GROUP_INSPECT", Verb::Inspect, groups),
            Self::GroupRead => ("QUEUE_CONSUMER_GROUP_READ", Verb::Read, groups),
            Self::GroupUpdate => ("QUEUE_CONSUMER_GROUP_UPDATE", Verb::Use, groups),
            Self::GroupCreate => ("QUEUE_CONSUMER_GROUP_CREATE", Verb::Manage, groups),
            Self::GroupDelete => ("QUEUE_CONSUMER_GROUP_DELETE", Verb::Manage, groups),
            Self::CellRead => ("QUEUE_CELL_READ", Verb::Read, None),
            Self::CellManage => ("QUEUE_CELL_MANAGE", Verb::Manage, None),
        }
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub(crate) fn only_looks(self) -> bool {
        self.row().1 <= Verb::Read
    }

    /// As a statement would say it, such as `use queue-push`.
    pub(crate) fn lowest_grant(self) -> String {
        let (_, verb, resource) = self.row();
        format!("{} {}", verb.name(), resource.unwrap_or(Resource::Queues).name())
    }

    pub(crate) fn is_granted_by(self, verb: Verb, resource: Resource) -> bool {
        let (_, lowest, narrow) = self.row();
        verb >= lowest && (resource == Resource::Queues || Some(resource) == narrow)
    }
}

macro_rules! operations {
    ($($name:ident: $permission:ident,)*) => {
        /// OCI's operations under Oracle's names, and then ours. AMQP, STOMP and the console use the
        /// one that does the same.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Operation {
            $($name,)*
        }

        impl Operation {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            pub fn permission(self) -> Permission {
                match self {
                    $(Self::$name => Permission::$permission,)*
                }
            }
        }
    };
}

operations! {
    ListQueues: Inspect,
    ListWorkRequests: Inspect,
    GetQueue: Read,
    GetStats: Read,
    ListChannels: Read,
    GetWorkRequest: Read,
    ListWorkRequestErrors: Read,
    ListWorkRequestLogs: Read,
    PutMessages: Produce,
    GetMessages: Consume,
    UpdateMessage: Consume,
    UpdateMessages: Consume,
    DeleteMessage: Consume,
    DeleteMessages: Consume,
    UpdateQueue: Update,
    CreateQueue: Create,
    DeleteQueue: Delete,
    PurgeQueue: Delete,
    ChangeQueueCompartment: Move,
    ListConsumerGroups: GroupInspect,
    GetConsumerGroup: GroupRead,
    UpdateConsumerGroup: GroupUpdate,
    CreateConsumerGroup: GroupCreate,
    DeleteConsumerGroup: GroupDelete,

    ExplainMessage: Read,
    PeekMessages: Consume,
    RedriveDeadLetters: Consume,
    RedriveUnmatched: Update,
    ReplayMessages: GroupUpdate,
    MoveMessages: Consume,
    EraseMessages: Delete,
    BindQueue: Update,
    GetCell: CellRead,
    CreateCell: CellManage,
    DeleteCell: CellManage,
    ChangeExchange: CellManage,
    GetCluster: CellRead,
    ChangeCluster: CellManage,
    ChangeQueuePolicy: CellManage,
    ChangeOperatorPolicy: CellManage,
    CloseConnection: CellManage,
    ChangeUsers: CellManage,
}

/// What an operation is judged on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Server,
    Cell,
    Queue,
    Group,
}

impl Operation {
    pub fn scope(self) -> Scope {
        use Permission::*;
        match (self, self.permission()) {
            (Self::GetCluster | Self::ChangeCluster | Self::ChangeUsers, _) => Scope::Server,
            (Self::GetStats | Self::ListChannels | Self::PurgeQueue, _) => Scope::Group,
            (_, CellRead | CellManage) => Scope::Cell,
            (_, Inspect | Read | Produce | Update | Create | Delete | Move) => Scope::Queue,
            (_, Consume | GroupInspect | GroupRead | GroupUpdate | GroupCreate | GroupDelete) => {
                Scope::Group
            }
        }
    }

    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|operation| operation.name().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
