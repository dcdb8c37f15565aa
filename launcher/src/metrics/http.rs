//! Answers each scrape with the latest page.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Builder;
use std::time::{Duration, Instant};

/// So many scrapers are served at once, each for so long.
const CLIENTS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_REQUEST: usize = 16 << 10;

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<Arc<str>>>);

impl Server {
    /// The page is empty until the first is published.
    pub fn start(listener: TcpListener) -> io::Result<Self> {
        let (server, listener) = (Self::default(), Arc::new(listener));
        for _ in 0..CLIENTS {
            let (server, listener) = (server.clone(), listener.clone());
            Builder::new().stack_size(128 << 10).spawn(move || {
                for client in listener.incoming() {
                    match client {
                        Ok(client) => {
                            _ = server.answer(Client { stream: client, deadline: Instant::now() + PATIENCE })
                        }
                        Err(_) => std::thread::sleep(Duration::from_millis(100)),
                    }
                }
            })?;
        }
        Ok(server)
    }

    pub fn publish(&self, page: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = page.into();
    }

    fn answer(&self, mut client: Client) -> io::Result<()> {
        let (mut bytes, mut length) = (vec![0; LONGEST_REQUEST], 0);
        let (status, has_body) = loop {
            let more = client.read(&mut bytes[length..])?;
            length += more;
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut request = httparse::Request::new(&mut headers);
            let status = match request.parse(&bytes[..length]) {
                Ok(httparse::Status::Partial) if more > 0 => continue,
                Ok(httparse::Status::Partial) | Err(_) => "400 Bad Request",
                _ if !matches!(request.method, Some("GET" | "HEAD")) => "405 Method Not Allowed",
                _ if matches!(
                    request.path.and_then(|path| path.split('?').next()),
                    Some("/" | "/metrics")
                ) =>
                {
                    "200 OK"
                }
                _ => "404 Not Found",
            };
            break (status, request.method != Some("HEAD"));
        };
        let page = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let body = if status == "200 OK" { &page } else { "The metrics are at /metrics.\n" };
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            prometheus::TEXT_FORMAT,
            body.len()
        );
        client.write_all(head.as_bytes())?;
        client.write_all(if has_body { body.as_bytes() } else { b"" })
    }
}

/// A connection that fails once its time is up, however its bytes trickle.
struct Client {
    stream: TcpStream,
    deadline: Instant,
}

impl Client {
    /// A timeout of 0 is an error.
    fn time_left(&self) -> Option<Duration> {
        Some(self.deadline.saturating_duration_since(Instant::now()))
    }
}

impl Read for Client {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.time_left())?;
        self.stream.read(bytes)
    }
}

impl Write for Client {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(self.time_left())?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
