use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Mutex;

use super::*;
use crate::spec::{Compression, Secret};

/// Gives each connection the next reply, and keeps the requests, in lower case.
struct Server {
    origin: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn new(replies: Vec<Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = listener.local_addr().unwrap().to_string();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (seen, own) = (requests.clone(), origin.clone());
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for (reply, stream) in replies.iter().cycle().zip(listener.incoming()) {
                let mut stream = stream.unwrap();
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                seen.lock().unwrap().push(head.join("\n").to_lowercase());
                let with_origin =
                    String::from_utf8(reply.clone()).map(|text| text.replace("SELF", &own));
                stream
                    .write_all(with_origin.as_ref().map_or(reply, |text| text.as_bytes()))
                    .ok();
                if reply.windows(5).any(|word| word == b"Stall") {
                    stalled.push(stream);
                }
            }
        });
        Self { origin, requests }
    }

    fn source(&self, name: &str) -> FileSource {
        let mut source = source(&format!(
            "http://u:canary@{}/{name}?sig=canary",
            self.origin
        ));
        source
            .headers
            .insert("X-Key".into(), Secret::Inline("canary".into()));
        source
    }

    fn get(&self, name: &str) -> Result<Vec<u8>, String> {
        read(&self.source(name), Path::new("."))
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// A reply that promises `length` bytes. Its headers are separated by `|`.
fn reply(status: u16, headers: &str, length: usize, body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers
        .split_terminator('|')
        .map(|line| format!("{line}\r\n"))
        .collect();
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body.as_ref()].concat()
}

const TAG: &str = "ETag: \"1\"";
const OLD: &str =
    "Date: Tue, 02 Jan 2024 00:00:00 GMT|Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT";
const FRESH: &str =
    "Date: Mon, 01 Jan 2024 00:00:01 GMT|Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT";

fn broken(headers: &str) -> Vec<u8> {
    reply(200, headers, 10, "0123")
}

fn part(headers: &str, range: &str, body: &str) -> Vec<u8> {
    reply(
        206,
        &format!("Content-Range: bytes {range}|{headers}"),
        body.len(),
        body,
    )
}

#[test]
fn a_download_has_a_name_without_secrets() {
    let server = Server::new(vec![reply(200, "", 2, "ab")]);
    let input = list(&server.source("d/a.csv"), Path::new("."))
        .unwrap()
        .remove(0);
    assert_eq!(input.name(), format!("http://{}/d/a.csv", server.origin));
    assert_eq!(
        (input.file_name(), input.is_local(), input.size()),
        ("a.csv", false, None)
    );
    input.open(Arc::default()).unwrap();
    assert_eq!(input.size(), Some(2));
}

#[test]
fn passing_faults_are_retried_and_lasting_ones_are_not() {
    let faults = vec![
        reply(503, "", 0, ""),
        vec![],
        reply(429, "Retry-After: 0", 0, ""),
        reply(200, "", 2, ""),
        reply(200, "", 2, "ab"),
    ];
    assert_eq!(Server::new(faults).get("a").unwrap(), b"ab");
    for (answer, words, tries) in [
        (reply(404, "", 0, ""), "404", 1),
        (reply(403, "", 0, ""), "credentials", 1),
        (part("", "0-1/10", "01"), "206", 1),
        (reply(500, "", 0, ""), "500", 7),
        (vec![], "tried 7 times", 7),
        (reply(302, "Location: /a?canary", 0, ""), "more than 10", 11),
        (
            reply(302, "Location: file:///canary", 0, ""),
            "not followed",
            1,
        ),
    ] {
        let server = Server::new(vec![answer]);
        assert_fails(server.get("a"), words);
        assert_eq!(server.requests().len(), tries, "{words}");
    }
}

#[test]
fn credentials_stay_with_their_origin() {
    let other = Server::new(vec![reply(200, "", 2, "ab")]);
    let away = format!("Location: http://{}/c", other.origin);
    let server = Server::new(vec![
        reply(301, "Location: http://SELF/b", 0, ""),
        reply(307, &away, 0, ""),
    ]);
    assert_eq!(server.get("a").unwrap(), b"ab");
    assert_eq!(server.requests().len(), 2);
    for request in server.requests() {
        assert!(request.contains("x-key: canary") && request.contains("authorization: basic"));
    }
    let request = &other.requests()[0];
    assert!(
        !request.contains("canary") && !request.contains("authorization"),
        "{request}"
    );
}

#[test]
fn a_broken_download_continues() {
    let chunked =
        format!("HTTP/1.1 200 OK\r\n{TAG}\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n0123\r\n");
    for replies in [
        vec![broken(TAG), part(TAG, "4-9/10", "456789")],
        vec![broken(OLD), part(OLD, "4-9/10", "456789")],
        vec![broken(OLD), part("", "4-9/10", "456789")],
        vec![
            broken(&format!("{TAG}|Stall: 1")),
            part(TAG, "4-9/10", "456789"),
        ],
        vec![
            broken(TAG),
            part(TAG, "2-5/10", "2345"),
            part(TAG, "6-9/10", "6789"),
        ],
        vec![
            broken(TAG),
            reply(200, TAG, 10, "01"),
            reply(200, TAG, 10, "0123456789"),
        ],
        vec![chunked.into_bytes(), part(TAG, "4-9/10", "456789")],
    ] {
        let server = Server::new(replies);
        assert_eq!(server.get("a").unwrap(), b"0123456789");
        let second = &server.requests()[1];
        assert!(
            second.contains("\nrange: bytes=4-") && second.contains("if-range: "),
            "{second}"
        );
    }
}

#[test]
fn two_versions_are_never_mixed() {
    let rest = || part(TAG, "4-9/10", "456789");
    for (replies, words) in [
        (vec![broken(""), rest()], "cannot be continued"),
        (vec![broken("ETag: W/\"1\""), rest()], "cannot be continued"),
        (vec![broken(FRESH), rest()], "cannot be continued"),
        (
            vec![broken(TAG), reply(200, "ETag: \"2\"", 10, "abcdefghij")],
            "changed",
        ),
        (
            vec![broken(TAG), reply(200, "", 10, "abcdefghij")],
            "changed",
        ),
        (
            vec![broken(TAG), part("ETag: \"2\"", "4-9/10", "efghij")],
            "changed",
        ),
        (vec![broken(TAG), part("", "4-9/10", "efghij")], "changed"),
        (
            vec![broken(TAG), part(TAG, "4-10/11", "efghijk")],
            "changed",
        ),
        (vec![broken(TAG), part(TAG, "5-9/10", "56789")], "range"),
        (vec![broken(TAG)], "tried 7 times"),
    ] {
        assert_fails(Server::new(replies).get("a"), words);
    }
}

#[test]
fn content_encoding_is_undone_once() {
    let once = pack(Compression::Gzip, b"a,b\n").unwrap().to_vec();
    let twice = pack(Compression::Gzip, &once).unwrap().to_vec();
    let encoded = "Content-Encoding: gzip";
    for (name, headers, body) in [
        ("a.csv", encoded, &once),
        ("a.gz", "", &once),
        ("a.gz", encoded, &once),
        ("a.gz", encoded, &twice),
    ] {
        let server = Server::new(vec![reply(200, headers, body.len(), body)]);
        assert_eq!(server.get(name).unwrap(), b"a,b\n");
    }
    assert_fails(
        Server::new(vec![reply(200, "Content-Encoding: odd", 1, "a")]).get("a"),
        "not supported",
    );
    let said = Server::new(vec![reply(200, "", once.len(), &once[..15])])
        .get("a.gz")
        .unwrap_err();
    assert!(
        said.contains("download broke") && !said.contains("damaged"),
        "{said}"
    );
}

#[test]
fn a_downloaded_list_cannot_name_local_files() {
    let server = Server::new(vec![reply(200, "", 10, "Cargo.toml")]);
    let listed = FileSource {
        url_list: Some(format!("http://{}/l", server.origin)),
        ..FileSource::default()
    };
    assert_fails(read(&listed, Path::new(".")), "only http(s)");
}

#[test]
fn a_download_is_known_by_a_strong_etag_and_then_held_to_it() {
    let input = |headers: &[&str]| {
        let server = Server::new(headers.iter().map(|it| reply(200, it, 2, "ab")).collect());
        list(&server.source("a"), Path::new(".")).unwrap().remove(0)
    };
    for headers in ["", OLD, "ETag: W/\"1\""] {
        let input = input(&[headers, TAG]);
        assert_eq!(input.identity().unwrap(), None);
        input.open(Arc::default()).unwrap();
    }
    let input = input(&[TAG, TAG, "ETag: \"2\"", ""]);
    let identity = input.identity().unwrap().unwrap();
    assert!(identity.ends_with(r#":\"1\""#), "{identity}");
    let server = Server::new(vec![reply(200, TAG, 2, "ab")]);
    let other = list(&server.source("b"), Path::new(".")).unwrap().remove(0);
    assert_ne!(other.identity().unwrap().unwrap(), identity);
    input.open(Arc::default()).unwrap();
    for _ in 0..2 {
        assert_fails(
            input.open(Arc::default()).map(drop),
            "changed on the server",
        );
    }
}

#[test]
fn a_part_in_a_store_is_fetched_once_and_checked_before_it_is_used() {
    for (content, is_intact) in [(rows(9), true), (rows(70_000), true), (rows(9), false)] {
        let (size, headers) = (content.len(), format!("{TAG}|{OLD}"));
        let (head, range) = (
            reply(200, &headers, size, ""),
            format!("0-{}/{size}", size - 1),
        );
        let whole = part(&headers, &range, str::from_utf8(&content).unwrap());
        let server = Server::new(vec![head.clone(), head, whole]);
        let mut source = source("s3://box/part-000001.csv");
        source.store.endpoint = Some(format!("http://{}", server.origin));
        source.store.anonymous = true;
        let mut input = list(&source, Path::new(".")).unwrap().remove(0);
        let listed = &content[usize::from(!is_intact)..];
        input.checksum = Some(checksum::Checksum::of(listed).unwrap().text());
        let read = input.open(Arc::default()).map(std::io::read_to_string);
        match is_intact {
            true => assert!(read.unwrap().unwrap().as_bytes() == content),
            false => assert_fails(read, "altered"),
        }
        let gets = server
            .requests()
            .into_iter()
            .filter(|it| it.starts_with("get"));
        assert_eq!(gets.count(), 1);
    }
}
