//! A TCP relay on loopback that adds a round-trip time, and limits no bandwidth.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep_until};

use crate::client::RUNTIME;

/// Returns the address to connect to.
pub fn relay(target: SocketAddr, rtt: Duration) -> SocketAddr {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    RUNTIME.spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            // TCP's own handshake costs a round trip before the first byte can leave.
            let connected = Instant::now() + rtt;
            let Ok(far) = TcpStream::connect(target).await else { continue };
            near.set_nodelay(true).and_then(|()| far.set_nodelay(true)).unwrap();
            let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
            tokio::spawn(carry(from_near, to_far, rtt / 2, connected));
            tokio::spawn(carry(from_far, to_near, rtt / 2, connected));
        }
    });
    address
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, latency: Duration, connected: Instant) {
    let (wire, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let depart = async move {
        let mut buffer = vec![0; 1 << 17];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            if wire.send((Instant::now().max(connected) + latency, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    };
    let arrive = async move {
        while let Some((due, bytes)) = arrivals.recv().await {
            // A timer rounds up to the next millisecond, even for a moment that has passed.
            if due > Instant::now() {
                sleep_until(due).await;
            }
            if to.write_all(&bytes).await.is_err() {
                break;
            }
        }
    };
    tokio::join!(depart, arrive);
}
