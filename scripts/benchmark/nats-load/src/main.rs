//! Puts the one-queue load of `fanq bench` on NATS JetStream, for `scripts/bench`.
//!
//! One connection publishes to a file-backed work queue while another consumes, verifies and
//! acknowledges each message. The result is printed as JSON.

mod connection;

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;
use std::{env, thread};

use serde_json::json;

use self::connection::{Connection, Message};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const STREAM: &str = "bench";
const DELIVERIES: &str = "deliveries";
const BODY_BYTES: usize = 256;
/// The most publishes, and the most deliveries, that may await their acknowledgement.
const WINDOW: u64 = 1_000;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("nats-load: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [address, messages] = arguments.as_slice() else {
        return Err("usage: nats-load HOST:PORT MESSAGES".into());
    };
    let messages = messages.parse::<u64>().ok().filter(|&count| count > 0);
    let messages = messages.ok_or("MESSAGES must be a positive whole number")?;

    let mut admin = Connection::open(address, "admin")?;
    let publisher = Connection::open(address, "publisher")?;
    let consumer = Connection::open(address, "consumer")?;
    create_queue(&mut admin)?;

    let started = Instant::now();
    let publishing = thread::spawn(move || publish(publisher, messages));
    let consumed = consume(consumer, messages);
    // A refused publish explains a silent consumer better than its timeout does.
    publishing.join().map_err(|_| "the publisher panicked")?.and(consumed)?;
    let seconds = started.elapsed().as_secs_f64();

    admin.call(&format!("STREAM.DELETE.{STREAM}"), b"")?;
    let rate = (messages as f64 / seconds) as u64;
    println!("{}", json!({"messages": messages, "seconds": seconds, "messagesPerSecond": rate}));
    Ok(())
}

fn create_queue(admin: &mut Connection) -> Result<()> {
    let stream =
        json!({"name": STREAM, "subjects": [STREAM], "retention": "workqueue", "storage": "file"});
    admin.call(&format!("STREAM.CREATE.{STREAM}"), stream.to_string().as_bytes())?;
    let consumer = json!({"stream_name": STREAM, "config": {
        "durable_name": "worker",
        "deliver_subject": DELIVERIES,
        "ack_policy": "explicit",
        "max_ack_pending": WINDOW,
    }});
    let operation = format!("CONSUMER.DURABLE.CREATE.{STREAM}.worker");
    admin.call(&operation, consumer.to_string().as_bytes())?;
    Ok(())
}

fn publish(mut connection: Connection, messages: u64) -> Result<()> {
    let mut answer = Message::default();
    let mut sent = 0;
    for confirmed in 0..messages {
        while sent < messages.min(confirmed + WINDOW) {
            connection.ask(STREAM, &body(sent))?;
            sent += 1;
        }
        connection.receive(&mut answer)?;
        // Parsing each answer as JSON would cost more than the rest of the client.
        let answer = str::from_utf8(&answer.body)?;
        if answer.contains("\"error\"") {
            return Err(format!("a publish was refused: {answer}").into());
        }
    }
    Ok(())
}

/// With one publisher and one consumer, any loss or duplicate breaks the order.
fn consume(mut connection: Connection, messages: u64) -> Result<()> {
    connection.subscribe(DELIVERIES)?;
    let mut message = Message::default();
    for number in 0..messages {
        connection.receive(&mut message).map_err(|error| format!("message {number}: {error}"))?;
        if message.body != body(number) {
            return Err(format!("another message came in place of number {number}").into());
        }
        if number + 1 < messages {
            connection.tell(&message.reply)?;
        }
    }
    // The answer to the last acknowledgement shows that the server has handled them all.
    connection.ask(&message.reply, b"")?;
    connection.receive(&mut message)?;
    if message.body.is_empty() { Ok(()) } else { Err("a message came twice".into()) }
}

/// The sequence number, then SplitMix64 output that depends on it.
fn body(number: u64) -> [u8; BODY_BYTES] {
    let mut body = [0; BODY_BYTES];
    let (words, _) = body.as_chunks_mut::<8>();
    words[0] = number.to_le_bytes();
    for (word, index) in words[1..].iter_mut().zip(number * BODY_BYTES as u64 + 1..) {
        let mut bits = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        *word = (bits ^ (bits >> 31)).to_le_bytes();
    }
    body
}
