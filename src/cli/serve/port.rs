//! A listening socket that no client can tie up: a connection carries one request, and has a short life.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::middleware::map_response;
use axum::response::Response;
use axum::serve::Listener;
use http::{HeaderValue, header};
use tokio::io::{DuplexStream, copy_bidirectional, duplex};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::certificate::Certificate;

const LIFETIME: Duration = Duration::from_secs(10);
/// Any more wait in the kernel's queue.
const MOST_CONNECTIONS: u32 = 64;
/// How long open requests may hold up an exit.
const PARTING: Duration = Duration::from_secs(3);
const PIPE_SIZE: usize = 1 << 16;

pub struct Port {
    socket: TcpListener,
    certificate: Option<Certificate>,
    room: Arc<Semaphore>,
    pub(super) lifetime: Duration,
}

impl Port {
    pub async fn bind(flag: &str, address: SocketAddr, certificate: Option<Certificate>) -> anyhow::Result<Self> {
        let socket = TcpListener::bind(address).await;
        let socket = socket.with_context(|| format!("cannot listen on {address}; pass another {flag}"))?;
        tracing::info!("listening on {} for {flag}", socket.local_addr()?);
        Ok(Self { socket, certificate, room: Arc::new(Semaphore::new(MOST_CONNECTIONS as usize)), lifetime: LIFETIME })
    }

    pub fn serve(self, router: Router) -> Server {
        let room = Arc::clone(&self.room);
        let router = router.layer(map_response(|mut response: Response| async {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            response
        }));
        Server { task: tokio::spawn(axum::serve(self, router).into_future()), room }
    }
}

/// axum has no timeouts, so it gets one end of a pipe. A task with a deadline joins the other end to the client.
impl Listener for Port {
    type Io = DuplexStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (DuplexStream, SocketAddr) {
        let (client, address) = Listener::accept(&mut self.socket).await;
        let place = Arc::clone(&self.room).acquire_owned().await;
        let (near, far) = duplex(PIPE_SIZE);
        let relaying = timeout(self.lifetime, relay(client, self.certificate.as_mut().map(Certificate::acceptor), far));
        tokio::spawn(async move {
            if let Err(error) = relaying.await.map_err(io::Error::from).flatten() {
                tracing::debug!("the connection from {address} broke off: {error}");
            }
            drop(place);
        });
        (near, address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

async fn relay(mut client: TcpStream, tls: Option<TlsAcceptor>, mut pipe: DuplexStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    match tls {
        Some(tls) => copy_bidirectional(&mut tls.accept(client).await?, &mut pipe).await.map(drop),
        None => copy_bidirectional(&mut client, &mut pipe).await.map(drop),
    }
}

pub struct Server {
    task: JoinHandle<io::Result<()>>,
    room: Arc<Semaphore>,
}

impl Server {
    /// Takes no more connections, and waits for those that are open.
    pub async fn close(self) {
        self.task.abort();
        _ = timeout(PARTING, self.room.acquire_many(MOST_CONNECTIONS)).await;
    }
}
