//! Our transport for the MCP SDK to a child process, with one message per line.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::incoming::{Incoming, MessageReader};
use super::lines::Lines;
use super::pending::Pending;

/// How often to try assigning an answer with no id to one of the open requests.
const RECHECK: Duration = Duration::from_millis(100);

pub(super) struct Pipes {
    stdin: Arc<tokio::sync::Mutex<Option<ChildStdin>>>,
    pending: Arc<Mutex<Pending>>,
    messages: mpsc::Receiver<ServerJsonRpcMessage>,
    _reading: AbortOnDropHandle<Option<()>>,
}

impl Pipes {
    pub fn new(stdin: ChildStdin, stdout: ChildStdout, reader: MessageReader) -> Self {
        let (pending, (sender, messages)) = (Arc::default(), mpsc::channel(16));
        let reading = tokio::spawn(read(stdout, reader, Arc::clone(&pending), sender));
        let stdin = Arc::new(tokio::sync::Mutex::new(Some(stdin)));
        Self { stdin, pending, messages, _reading: AbortOnDropHandle::new(reading) }
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.pending.lock().sent(&message);
        let stdin = Arc::clone(&self.stdin);
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            stdin.lock().await.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&line).await
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.stdin.lock().await.take();
        Ok(())
    }
}

async fn read(
    mut stdout: ChildStdout,
    reader: MessageReader,
    pending: Arc<Mutex<Pending>>,
    sender: mpsc::Sender<ServerJsonRpcMessage>,
) -> Option<()> {
    let (mut lines, mut chunk) = (Lines::default(), vec![0; 1 << 16]);
    loop {
        let has_strays = pending.lock().has_strays();
        let (whole, is_over) = tokio::select! {
            read = stdout.read(&mut chunk) => match read {
                Ok(length @ 1..) => (lines.push(&chunk[..length]), false),
                _ => (lines.push(b"\n"), true),
            },
            () = sleep(RECHECK), if has_strays => (Vec::new(), false),
        };
        let pass_on = |message| match message {
            Incoming::Answer(id, outcome) => pending.lock().answered(id, outcome),
            Incoming::Other(message) => Some(*message),
        };
        let mut messages: Vec<_> =
            whole.iter().flat_map(|line| reader.read(line)).filter_map(pass_on).collect();
        messages.extend(pending.lock().assign_strays());
        for message in messages {
            sender.send(message).await.ok()?;
        }
        if is_over {
            return None;
        }
    }
}
