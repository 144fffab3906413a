//! What every page has around it: the title, the navigation and a notice.

use crate::queue::Queue;
use crate::request::PageRequest;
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
    pub(crate) queue: Option<(Queue, Tab)>,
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
        let Some((queue, current)) = &self.queue else { return Vec::new() };
        let link = |(tab, label, path)| Link {
            label,
            url: queue.url() + path,
            is_current: tab == *current,
        };
        Tab::ALL.map(link).into()
    }
}

impl PageRequest {
    pub(crate) fn frame(&self, title: &str, section: Section) -> Frame {
        Frame {
            user: self.caller.name().map(Into::into),
            section: Some(section),
            is_cluster: self.may_see_cluster(),
            notice: self.notice(),
            warning: self
                .query
                .has("never")
                .then(|| "That filter can never match; its editor says why.".into()),
            ..Frame::titled(title)
        }
    }

    pub(crate) fn frame_of(&self, queue: &Queue, tab: Tab) -> Frame {
        let title = format!("{} · {}", queue.name(), tab.label());
        Frame { queue: Some((queue.clone(), tab)), ..self.frame(&title, Section::Queues) }
    }

    /// A link chooses among fixed sentences, so that it cannot put words on a page.
    fn notice(&self) -> Option<String> {
        let number = |name| count(self.query.get(name).parse().unwrap_or_default());
        Some(match self.query.get("done") {
            "created" => "Created.".into(),
            "saved" => "Saved.".into(),
            "purged" => format!("Purged. Messages removed: {}.", number("removed")),
            "deleted" => format!("Deleted. Messages removed: {}.", number("removed")),
            "redriven" => {
                format!("Redriven: {} moved, {} stayed.", number("moved"), number("stayed"))
            }
            _ => return None,
        })
    }
}
