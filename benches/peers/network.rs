//! What stands between the clients and their data: a slow link, and a web server. Both are on
//! loopback, and run on the current runtime until it ends.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep_until};

async fn listen<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> io::Result<SocketAddr>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client));
        }
    });
    address
}

/// A port that leads to `server`, and adds `round_trip` to each exchange.
pub async fn slow_link(server: SocketAddr, round_trip: Duration) -> io::Result<SocketAddr> {
    listen(move |client| async move {
        let server = TcpStream::connect(server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (client, server) = (client.into_split(), server.into_split());
        let there = delay(client.0, server.1, round_trip / 2);
        tokio::try_join!(there, delay(server.0, client.1, round_trip / 2)).map(drop)
    })
    .await
}

async fn delay(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, by: Duration) -> io::Result<()> {
    let (sender, mut under_way) = tokio::sync::mpsc::unbounded_channel();
    let receive = async move {
        let mut buffer = vec![0; 256 << 10];
        while let length @ 1.. = from.read(&mut buffer).await? {
            let _ = sender.send((Instant::now() + by, buffer[..length].to_vec()));
        }
        io::Result::Ok(())
    };
    let deliver = async move {
        while let Some((due, bytes)) = under_way.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::try_join!(receive, deliver).map(drop)
}

/// Serves the files of `folder` by their names.
pub async fn web_server(folder: &'static str) -> io::Result<SocketAddr> {
    listen(move |mut client| async move {
        let (mut lines, mut request) = (BufReader::new(&mut client).lines(), String::new());
        while let Some(line) = lines.next_line().await?.filter(|it| !it.is_empty()) {
            request += &line;
        }
        let path = Path::new(request.split(' ').nth(1).unwrap_or_default());
        let path = Path::new(folder).join(path.file_name().unwrap_or_default());
        let file = tokio::fs::File::open(path).await?;
        let length = file.metadata().await?.len();
        let head =
            format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
        client.write_all(head.as_bytes()).await?;
        let mut file = BufReader::with_capacity(1 << 20, file);
        tokio::io::copy_buf(&mut file, &mut client).await.map(drop)
    })
    .await
}
