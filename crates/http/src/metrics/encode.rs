//! Writes a snapshot's figures as OpenMetrics, one family after another.

use std::fmt;

use fanq_engine::GroupReport;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use super::families::Read::{self, Counter, Gauge, Seconds, Spent};
use super::families::{
    Family, OF_CELLS, OF_DISKS, OF_FORWARDING, OF_GROUPS, OF_HISTORIES, OF_MEMORY, OF_METERS,
    OF_NODES, OF_QUEUES, OF_SHARES, OF_STORAGE, OF_TAG_SUMMARIES, OF_TAGS,
};
use super::{Label, Snapshot};
use crate::metrics::families::{
    OF_AVAILABILITY, OF_BUILDS, OF_HOSTS, OF_LISTENERS, OF_PROCESSES, OF_STOMP,
};
use crate::metrics::process::Process;
use crate::metrics::traffic::Meter;

impl Collector for Snapshot {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let queues = || self.queues.iter();
        write(&mut out, OF_QUEUES, || queues().map(|queue| (queue.labels(), &queue.report)))?;
        write(&mut out, OF_HISTORIES, || {
            queues().filter_map(|queue| Some((queue.labels(), queue.report.history.as_ref()?)))
        })?;
        if self.sums_groups {
            self.write_sums(&mut out, OF_GROUPS, |group| group)?;
            self.write_sums(&mut out, &OF_TAG_SUMMARIES[..1], |group| &group.tags)?;
        } else {
            write(&mut out, OF_GROUPS, || queues().flat_map(|queue| queue.groups()))?;
            write(&mut out, OF_TAG_SUMMARIES, || queues().flat_map(|queue| queue.tag_summaries()))?;
            write(&mut out, OF_TAGS, || queues().flat_map(|queue| queue.tags()))?;
        }
        write(&mut out, OF_METERS, || self.meters())?;
        self.write_requests(&mut out)?;
        write(&mut out, OF_AVAILABILITY, || {
            self.availability.iter().map(|(name, it)| ([("cell", name.as_str())], it))
        })?;
        let cells = || self.cells.iter().map(|cell| ([("cell", cell.name.as_str())], cell));
        write(&mut out, OF_CELLS, cells)?;
        let storage = || cells().map(|(labels, cell)| (labels, &cell.storage));
        write(&mut out, OF_STORAGE, storage)?;
        if self.api.service.cluster().is_embedded() {
            write(&mut out, OF_DISKS, storage)?;
        }
        if self.shows_process {
            let host = &self.api.host;
            write(&mut out, OF_BUILDS, || {
                [([("version", env!("CARGO_PKG_VERSION"))], &())].into_iter()
            })?;
            write(&mut out, OF_HOSTS, || [([], host)].into_iter())?;
            let (process, frames) = (Process::now(), (host.stomp_frames)());
            write(&mut out, OF_PROCESSES, || [([], &process)].into_iter())?;
            write(&mut out, OF_LISTENERS, || {
                host.listeners.iter().map(|it| ([("protocol", it.protocol)], &*it.census))
            })?;
            write(&mut out, OF_STOMP, || {
                frames.iter().map(|(command, count)| ([("command", *command)], count))
            })?;
            let memory = &self.api.service.broker().config().memory;
            write(&mut out, OF_MEMORY, || [([], memory)].into_iter())?;
            write(&mut out, OF_SHARES, || {
                memory.shares().into_iter().map(|(name, it)| ([("use", name)], it))
            })?;
        }
        let Some(node) = &self.node else { return Ok(()) };
        write(&mut out, OF_NODES, || [([("node", node.name.as_str())], node)].into_iter())?;
        let forwarded = || node.forwarded.iter();
        write(&mut out, OF_FORWARDING, || forwarded().map(|(it, n)| ([("protocol", it.key())], n)))
    }
}

impl Snapshot {
    /// One series for each queue, of all its groups. An age is the greatest, and not the sum.
    fn write_sums<T>(
        &self,
        out: &mut DescriptorEncoder<'_>,
        families: &[Family<T>],
        part: fn(&GroupReport) -> &T,
    ) -> fmt::Result {
        for (name, help, read) in families {
            let mut family = out.encode_descriptor(name, help, None, read.kind())?;
            for queue in &self.queues {
                let (labels, parts) = (queue.labels(), queue.report.groups.iter().map(part));
                let sample = family.encode_family(&labels)?;
                match read {
                    Counter(read) => Counter(|&sum| sum).write(&parts.map(read).sum(), sample),
                    Gauge(read) => Gauge(|&sum| sum).write(&parts.map(read).sum(), sample),
                    Spent(read) => Spent(|&sum| sum).write(&parts.map(read).sum(), sample),
                    Seconds(read) => {
                        Seconds(|&age| age).write(&parts.map(read).fold(0.0, f64::max), sample)
                    }
                }?;
            }
        }
        Ok(())
    }

    fn meters(&self) -> impl Iterator<Item = ([Label<'_>; 4], &Meter)> {
        self.queues.iter().flat_map(|queue| {
            let [cell, name, id] = queue.labels();
            let meters = queue.traffic.iter().flat_map(|traffic| traffic.meters());
            meters.map(move |meter| {
                ([cell, name, id, ("operation", meter.operation.as_str())], meter)
            })
        })
    }

    fn write_requests(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let help = "Requests to a queue's messages API.";
        let mut family = out.encode_descriptor("requests", help, None, MetricType::Counter)?;
        for ([cell, name, id, operation], meter) in self.meters() {
            for (outcome, count) in meter.outcomes.by_name() {
                count.encode(family.encode_family(&[
                    cell,
                    name,
                    id,
                    operation,
                    ("outcome", outcome),
                ])?)?;
            }
        }

        let (name, help) = ("request_duration_seconds", "Time to answer, long polls included.");
        let mut family = out.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (labels, meter) in self.meters() {
            meter.seconds.encode(family.encode_family(&labels)?)?;
        }

        let help = "Requests to any operation of the API.";
        let mut family = out.encode_descriptor("api_requests", help, None, MetricType::Counter)?;
        for (operation, outcomes) in self.api.traffic.responses.read().iter() {
            for (outcome, count) in outcomes.by_name() {
                let labels = [("operation", *operation), ("outcome", outcome)];
                count.encode(family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}

fn write<'a, T: 'a, const N: usize, Rows: Iterator<Item = ([Label<'a>; N], &'a T)>>(
    out: &mut DescriptorEncoder<'_>,
    families: &[Family<T>],
    rows: impl Fn() -> Rows,
) -> fmt::Result {
    for (name, help, read) in families {
        let mut family = out.encode_descriptor(name, help, None, read.kind())?;
        for (labels, report) in rows() {
            read.write(report, family.encode_family(&labels)?)?;
        }
    }
    Ok(())
}

impl<T> Read<T> {
    fn kind(&self) -> MetricType {
        match self {
            Counter(_) | Spent(_) => MetricType::Counter,
            Gauge(_) | Seconds(_) => MetricType::Gauge,
        }
    }

    fn write(&self, report: &T, sample: MetricEncoder<'_>) -> fmt::Result {
        match self {
            Counter(read) => ConstCounter::new(read(report)).encode(sample),
            Gauge(read) => {
                ConstGauge::new(i64::try_from(read(report)).unwrap_or(i64::MAX)).encode(sample)
            }
            Spent(read) => ConstCounter::new(read(report)).encode(sample),
            Seconds(read) => ConstGauge::new(read(report)).encode(sample),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use prometheus_client::encoding::text;
    use prometheus_client::registry::Registry;

    #[derive(Debug)]
    struct Named(&'static str);

    impl Collector for Named {
        fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
            let families = [("things", "Things.", Counter(|count| *count))];
            write(&mut out, &families, || [([("queue", self.0)], &7)].into_iter())
        }
    }

    #[test]
    fn a_name_cannot_break_out_of_its_label() {
        let mut registry = Registry::with_prefix("fanq");
        registry.register_collector(Box::new(Named("a\"} 1\nb\\")));
        let mut page = String::new();
        text::encode(&mut page, &registry).unwrap();
        assert!(page.contains(r#"fanq_things_total{queue="a\"} 1\nb\\"} 7"#), "{page}");
    }
}
