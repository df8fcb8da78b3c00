//! A TCP proxy on loopback, through which a test watches or spoils one client's traffic.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

/// What becomes of the bytes that a client has sent.
pub enum Fate {
    Pass,
    /// The client hears nothing, as on a broken network.
    Lose,
    /// An HTTP status, and a body.
    Answer(u16, &'static str),
}

/// It lives as long as the test binary.
pub struct Proxy {
    /// Host and port.
    pub address: String,
    clients: Arc<Mutex<Vec<Weak<TcpStream>>>>,
}

impl Proxy {
    pub fn start(server: &str, judge: impl Fn(&[u8]) -> Fate + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), clients: Arc::default() };
        let (server, judge, clients) = (server.to_owned(), Arc::new(judge), Arc::clone(&proxy.clients));
        thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                clients.lock().unwrap().push(Arc::downgrade(&client));
                let (server, judge) = (server.clone(), Arc::clone(&judge));
                thread::spawn(move || relay(&client, &server, &*judge));
            }
        });
        proxy
    }

    /// Ends the connections that are open, and with them every watch.
    pub fn hang_up(&self) {
        for client in self.clients.lock().unwrap().drain(..).filter_map(|client| client.upgrade()) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

/// Gives the proxy's host and port.
pub fn start(server: &str, judge: impl Fn(&[u8]) -> Fate + Send + Sync + 'static) -> String {
    Proxy::start(server, judge).address
}

fn relay(mut client: &TcpStream, server: &str, judge: &impl Fn(&[u8]) -> Fate) -> io::Result<()> {
    let mut server = TcpStream::connect(server)?;
    let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut answers, &mut back).and_then(|_| back.shutdown(Shutdown::Both)));
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        match judge(&buffer[..length]) {
            Fate::Pass => server.write_all(&buffer[..length])?,
            Fate::Lose => {}
            Fate::Answer(status, body) => {
                let head = format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}", body.len());
                client.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
                break;
            }
        }
    }
    server.shutdown(Shutdown::Both)
}
