//! The socket through which a process tells the launcher that it records elsewhere.
//!
//! It is an abstract one, which a process can reach as any user and from any mount namespace. Every user can
//! see its name, so a message has to begin with a password that only the run's processes inherit.

use super::Sighting;
use crate::environment::{self, RUN_INBOX};
use gputrace_trace::units::Key;
use std::fmt;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

const MAX_MESSAGE: usize = 16 << 10;
/// How many messages are taken at a time, so that a flood does not hold up the drain.
const BATCH: usize = 64;

/// Where a launcher's inbox is. Its text is the value of [`RUN_INBOX`].
pub struct Address {
    name: Key,
    password: Key,
}

impl Address {
    /// That of the launcher that this process descends from.
    pub(crate) fn inherited() -> Option<Self> {
        let text = environment::variable(RUN_INBOX)?;
        let (name, password) = text.to_str()?.split_once(':')?;
        Some(Self { name: parse_key(name)?, password: parse_key(password)? })
    }

    /// Says that the work of `run` is not in the launcher's trace. False if that launcher is gone or out of reach.
    pub(crate) fn tell(&self, run: Key, sentence: &str) -> bool {
        let send = || {
            let socket = UnixDatagram::unbound()?;
            socket.set_nonblocking(true)?;
            socket.send_to_addr(format!("{} {run} {sentence}", self.password).as_bytes(), &self.socket()?)
        };
        // An inbox that is full has messages that say the same of others.
        send().map_or_else(|error| error.kind() == io::ErrorKind::WouldBlock, |_| true)
    }

    fn socket(&self) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("gputrace-{}", self.name))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.name, self.password)
    }
}

fn parse_key(text: &str) -> Option<Key> {
    u64::from_str_radix(text, 16).ok().map(Key)
}

pub(super) struct Inbox {
    address: Address,
    socket: UnixDatagram,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let address = Address { name: Key::random(), password: Key::random() };
        let socket = UnixDatagram::bind_addr(&address.socket()?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { address, socket })
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The messages that are waiting.
    pub fn take(&self) -> Vec<Sighting> {
        let mut buffer = [0; MAX_MESSAGE];
        let next = || {
            let length = self.socket.recv(&mut buffer).ok()?;
            Some(self.parse(&String::from_utf8_lossy(&buffer[..length])))
        };
        std::iter::from_fn(next).take(BATCH).flatten().collect()
    }

    fn parse(&self, message: &str) -> Option<Sighting> {
        let (password, rest) = message.split_once(' ')?;
        let (run, sentence) = rest.split_once(' ')?;
        let is_from_the_run = parse_key(password) == Some(self.address.password);
        is_from_the_run.then(|| Sighting { run: parse_key(run), sentence: sentence.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_message_with_the_password_is_taken() {
        let inbox = Inbox::open().unwrap();
        assert!(Address { password: Key(1), ..inbox.address }.tell(Key(2), "A stranger."));
        assert!(inbox.address.tell(Key(3), "A child."));
        let taken: Vec<_> =
            inbox.take().into_iter().map(|sighting| (sighting.run, sighting.sentence)).collect();
        assert_eq!(taken, [(Some(Key(3)), "A child.".into())]);
        let Inbox { address, socket } = inbox;
        drop(socket);
        assert!(!address.tell(Key(4), "Too late."));
    }
}
