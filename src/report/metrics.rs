//! The steps' counters, in Prometheus's text format.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::row::{Meter, printable};

const MAX_REQUEST_BYTES: u64 = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

type Counter = fn(&Meter) -> &AtomicU64;

const COUNTERS: [(&str, &str, Counter); 6] = [
    ("rows_read", "Rows taken from the source.", |it| &it.read),
    ("rows_written", "Rows written.", |it| &it.written),
    ("rows_filtered", "Rows left out by a filter.", |it| {
        &it.filtered
    }),
    ("rows_rejected", "Rows rejected.", |it| &it.rejected),
    ("rows_unknown", "Rows that may have been written.", |it| {
        &it.unknown
    }),
    ("retries", "Requests sent again.", |it| &it.retries),
];

/// The meters of the steps that have started, by their labels.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<IndexMap<String, Arc<Meter>>>>);

impl Metrics {
    pub fn watch(&self, spec: &str, id: &str, kind: &str, meter: Arc<Meter>) {
        let [spec, id] =
            [spec, id].map(|it| printable(it).replace('\\', r"\\").replace('"', "\\\""));
        let mut steps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        steps.insert(
            format!(r#"{{spec="{spec}",step="{id}",kind="{kind}"}}"#),
            meter,
        );
    }

    pub async fn serve(&self, address: &str) -> io::Result<SocketAddr> {
        let listener = match address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?,
            Err(_) => TcpListener::bind(address).await?,
        };
        let (bound, metrics) = (listener.local_addr()?, self.clone());
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    // One scraper at a time, so that they cannot use up the run's descriptors.
                    Ok((peer, _)) => _ = tokio::time::timeout(PATIENCE, metrics.answer(peer)).await,
                    Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            }
        });
        Ok(bound)
    }

    /// Every request gets the same answer.
    async fn answer(&self, mut peer: TcpStream) -> io::Result<()> {
        let mut request = BufReader::new((&mut peer).take(MAX_REQUEST_BYTES)).lines();
        while request
            .next_line()
            .await?
            .is_some_and(|line| !line.is_empty())
        {}
        let body = self.render();
        let response = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
             Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        );
        peer.write_all(response.as_bytes()).await
    }

    fn render(&self) -> String {
        let steps = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut text = String::new();
        let mut family = |name: &str, kind, help, value: &dyn Fn(&Meter) -> Option<f64>| {
            text += &format!("# HELP rsbulk_{name} {help}\n# TYPE rsbulk_{name} {kind}\n");
            for (labels, meter) in &*steps {
                text.extend(value(meter).map(|value| format!("rsbulk_{name}{labels} {value}\n")));
            }
        };
        for (name, help, counter) in COUNTERS {
            let value = |meter: &Meter| Some(counter(meter).load(Relaxed) as f64);
            family(&format!("{name}_total"), "counter", help, &value);
        }
        family(
            "progress_ratio",
            "gauge",
            "The share of the step that is done.",
            &|meter| {
                let (done, total) = (meter.done.load(Relaxed), meter.total.load(Relaxed));
                (total > 0).then(|| done.min(total) as f64 / total as f64)
            },
        );
        text
    }
}
