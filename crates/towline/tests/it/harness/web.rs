//! A small HTTP server on loopback, for chart repositories and tokens.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

/// Its port is closed once it is dropped.
pub struct WebServer {
    pub address: SocketAddr,
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl WebServer {
    /// `answer` gets the path and the headers. `None` is a 404.
    pub fn start(answer: impl Fn(&str, &str) -> Option<Vec<u8>> + Send + 'static) -> Self {
        Self::replying(move |request| {
            let body = request.split(' ').nth(1).and_then(|path| answer(path, request));
            body.map_or(("404 Not Found".into(), Vec::new()), |body| ("200 OK".into(), body))
        })
    }

    /// `answer` gets the whole request. It gives the status with any further headers, and the body.
    pub fn replying(answer: impl Fn(&str) -> (String, Vec<u8>) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, is_stopping) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(false)));
        let stops = is_stopping.clone();
        let thread = std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take_while(|_| !stops.load(Ordering::SeqCst)) {
                let (status, body) = answer(&read_request(&stream));
                let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        Self { address, is_stopping, thread: Some(thread) }
    }
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut request = head.join("\n") + "\n\n";
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
    request
}

impl Drop for WebServer {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
        self.thread.take().map(JoinHandle::join);
    }
}
