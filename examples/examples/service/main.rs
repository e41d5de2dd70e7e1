//! A microservice that takes orders. However many replicas run, no stock is oversold. Each replica
//! registers itself for service discovery, and ships the orders of the shards that it owns.
//!
//! ```sh
//! ZOOKEEPER_HOSTS=zk1:2181 LISTEN=127.0.0.1:8080 cargo run -p examples --example service
//! curl -X PUT localhost:8080/deliveries/monday/10
//! curl -X PUT localhost:8080/orders/order-7/3
//! ```
//!
//! To listen on `0.0.0.0`, also set `ADVERTISE` to the host by which others reach it.
//!
//! Without `ZOOKEEPER_HOSTS` it starts a throwaway server and two replicas, and plays the customers.

mod caller;
mod http;
mod shipping;
mod shop;

use anyhow::{Context, Result};
use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use zookeeper_recipes::Config;

use crate::caller::Caller;

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_env()?;
    if config.hosts.is_none() {
        return demonstrate(Config { hosts: Some(examples::zookeeper().await), ..config }).await;
    }
    let address = std::env::var("LISTEN").unwrap_or_else(|_| "127.0.0.1:8080".into());
    let listener = TcpListener::bind(address.trim()).await;
    let listener = listener.with_context(|| format!("cannot listen on {address:?}"))?;
    http::serve(config, listener, std::env::var("ADVERTISE").ok(), http::termination()?).await
}

async fn demonstrate(config: Config) -> Result<()> {
    let (stop, stopped) = oneshot::channel::<()>();
    let stopped = stopped.map(drop).shared();
    let (mut replicas, mut callers) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        callers.push(Caller::connect(listener.local_addr()?).await?);
        replicas.push(tokio::spawn(http::serve(config.clone(), listener, None, stopped.clone())));
    }

    let requests = [
        "PUT /deliveries/monday/5",
        "PUT /orders/ann/3",
        "PUT /orders/ann/3",
        "PUT /orders/bob/3",
        "GET /stock",
        "GET /health",
    ];
    for (replica, request) in (0..callers.len()).cycle().zip(requests) {
        let (status, body) = callers[replica].call(request).await?;
        println!("replica {replica}: {request} -> {status} {body}");
    }

    drop(stop);
    futures::future::try_join_all(replicas).await?.into_iter().collect()
}
