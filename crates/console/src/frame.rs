//! What every page has around it: the title, the navigation and a notice.

use fanq_access::Operation as Need;

use crate::queue::Queue;
use crate::request::PageRequest;
use crate::scene::Scene;
use crate::show::words::count;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Queues,
    Connections,
    Exchanges,
    Cluster,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tab {
    Overview,
    Groups,
    Messages,
    Send,
    Settings,
}

impl Tab {
    const ALL: [(Self, &str, &str); 5] = [
        (Self::Overview, "Overview", ""),
        (Self::Groups, "Groups", "/groups"),
        (Self::Messages, "Messages", "/messages"),
        (Self::Send, "Send", "/send"),
        (Self::Settings, "Settings", "/settings"),
    ];

    fn label(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    fn is_open(self, scene: &Scene) -> bool {
        match self {
            Self::Overview => true,
            Self::Groups => !scene.sight.groups.is_empty(),
            Self::Messages => scene.groups_allowing(Need::PeekMessages).next().is_some(),
            Self::Send => scene.may(Need::PutMessages) || scene.may(Need::ExplainMessage),
            Self::Settings => scene.may(Need::GetQueue),
        }
    }
}

pub(crate) struct Link {
    pub(crate) label: &'static str,
    pub(crate) url: String,
    pub(crate) is_current: bool,
}

pub(crate) struct Frame {
    pub(crate) title: String,
    pub(crate) user: Option<String>,
    pub(crate) notice: Option<String>,
    pub(crate) warning: Option<String>,
    section: Option<Section>,
    is_cluster: bool,
    /// What a change has to say beside its notice.
    pub(crate) notes: Vec<String>,
    /// With the current tab, and those that the visitor may open.
    pub(crate) queue: Option<(Queue, Tab, Vec<Tab>)>,
}

impl Frame {
    pub(crate) fn titled(title: &str) -> Self {
        Self {
            title: title.into(),
            user: None,
            notice: None,
            warning: None,
            section: None,
            is_cluster: false,
            notes: Vec::new(),
            queue: None,
        }
    }

    pub(crate) fn sections(&self) -> Vec<Link> {
        let all = [
            (Section::Queues, "Queues", "/console"),
            (Section::Connections, "Connections", "/console/connections"),
            (Section::Exchanges, "Exchanges", "/console/exchanges"),
            (Section::Cluster, "Cluster", "/console/cluster"),
        ];
        let link = |(section, label, url): (_, _, &str)| Link {
            label,
            url: url.into(),
            is_current: self.section == Some(section),
        };
        all.into_iter().filter(|it| it.0 != Section::Cluster || self.is_cluster).map(link).collect()
    }

    pub(crate) fn tabs(&self) -> Vec<Link> {
        let Some((queue, current, open)) = &self.queue else { return Vec::new() };
        let link = |(tab, label, path)| Link {
            label,
            url: queue.url() + path,
            is_current: tab == *current,
        };
        Tab::ALL.into_iter().filter(|(tab, ..)| open.contains(tab)).map(link).collect()
    }
}

impl PageRequest {
    pub(crate) fn frame(&self, title: &str, section: Section) -> Frame {
        Frame {
            user: self.caller.name().map(Into::into),
            section: Some(section),
            is_cluster: self.may_see_cluster(),
            notice: self.notice(),
            ..Frame::titled(title)
        }
    }

    pub(crate) fn frame_of(&self, scene: &Scene, tab: Tab) -> Frame {
        let title = format!("{} · {}", scene.queue.name(), tab.label());
        let open = Tab::ALL.into_iter().map(|(tab, ..)| tab).filter(|tab| tab.is_open(scene));
        let (frame, outcome) =
            (self.frame(&title, Section::Queues), self.outcome().unwrap_or_default());
        Frame {
            queue: Some((scene.queue.clone(), tab, open.collect())),
            notice: outcome.notice.clone(),
            notes: outcome.warnings.clone(),
            ..frame
        }
    }

    /// A link chooses among fixed sentences, so that it cannot put words on a page.
    fn notice(&self) -> Option<String> {
        let number = |name| count(self.query.get(name).parse().unwrap_or_default());
        Some(match self.query.get("done") {
            "created" => "Created.".into(),
            "closed" => "The connection was closed.".into(),
            "exchange-deleted" => "The exchange was deleted.".into(),
            "binding-deleted" => "The binding was deleted.".into(),
            "deleted" => format!("Deleted. Messages removed: {}.", number("removed")),
            _ => return None,
        })
    }
}
