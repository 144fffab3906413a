//! As much of the NATS text protocol as the load needs.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

use crate::Result;

/// The subject on which a connection asks to be answered, followed by its name.
const INBOX: &str = "inbox.";
const BUFFER_BYTES: usize = 256 << 10;
/// A silence this long means that a message was lost.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Connection {
    reader: BufReader<TcpStream>,
    writer: BufWriter<TcpStream>,
    inbox: String,
}

/// Filled again by each [`Connection::receive`], so that receiving allocates nothing.
#[derive(Default)]
pub(crate) struct Message {
    line: String,
    pub(crate) reply: String,
    pub(crate) body: Vec<u8>,
}

impl Connection {
    pub(crate) fn open(address: &str, name: &str) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let reader = BufReader::with_capacity(BUFFER_BYTES, stream.try_clone()?);
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, stream);
        let inbox = format!("{INBOX}{name}");
        write!(writer, "CONNECT {{\"verbose\":false}}\r\nSUB {inbox} 1\r\n")?;
        Ok(Self { reader, writer, inbox })
    }

    pub(crate) fn subscribe(&mut self, subject: &str) -> Result<()> {
        Ok(write!(self.writer, "SUB {subject} 2\r\n")?)
    }

    /// Publishes without asking for an answer.
    pub(crate) fn tell(&mut self, subject: &str) -> Result<()> {
        Ok(write!(self.writer, "PUB {subject} 0\r\n\r\n")?)
    }

    /// Publishes, and asks for an answer in the inbox.
    pub(crate) fn ask(&mut self, subject: &str, body: &[u8]) -> Result<()> {
        write!(self.writer, "PUB {subject} {} {}\r\n", self.inbox, body.len())?;
        self.writer.write_all(body)?;
        Ok(self.writer.write_all(b"\r\n")?)
    }

    /// Calls the JetStream API, and waits for its answer.
    pub(crate) fn call(&mut self, operation: &str, body: &[u8]) -> Result<Value> {
        self.ask(&format!("$JS.API.{operation}"), body)?;
        let mut message = Message::default();
        self.receive(&mut message)?;
        let answer: Value = serde_json::from_slice(&message.body)?;
        match answer.get("error") {
            Some(error) => Err(format!("{operation} failed: {error}").into()),
            None => Ok(answer),
        }
    }

    /// Waits for a message. What was published is sent only before a wait, which batches it.
    pub(crate) fn receive(&mut self, message: &mut Message) -> Result<()> {
        loop {
            if !self.reader.buffer().contains(&b'\n') {
                self.writer.flush()?;
            }
            message.line.clear();
            self.reader.read_line(&mut message.line)?;
            let mut words = message.line.split_ascii_whitespace();
            match words.next() {
                // MSG subject subscription [reply] length
                Some("MSG") => {
                    let length: usize = words.next_back().ok_or("MSG without a length")?.parse()?;
                    message.reply.clear();
                    message.reply.push_str(words.nth(2).unwrap_or_default());
                    message.body.resize(length + "\r\n".len(), 0);
                    self.reader.read_exact(&mut message.body)?;
                    message.body.truncate(length);
                    return Ok(());
                }
                Some("PING") => self.writer.write_all(b"PONG\r\n")?,
                Some("INFO") => {}
                Some(_) => return Err(format!("the server said {}", message.line.trim()).into()),
                None => return Err("the server closed the connection".into()),
            }
        }
    }
}
