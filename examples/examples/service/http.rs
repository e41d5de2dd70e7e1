//! One replica: its routes, its health, its registration and its shutdown.

use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use futures::future::try_join;
use futures::{FutureExt, TryFutureExt};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use zookeeper_discovery::{ServiceDiscovery, ServiceInstance};
use zookeeper_recipes::{Config, Error};

use crate::shipping;
use crate::shop::{Placement, Shop};

/// How long a request may take, and so how long a shutdown waits for those under way.
const DEADLINE: Duration = Duration::from_secs(25);
/// How long a shutdown waits to be deregistered, which during an outage it cannot be.
const NOTICE: Duration = Duration::from_secs(5);

type Reply = (StatusCode, String);

/// Serves until `shutdown`, lets the requests under way finish, and ends the session.
///
/// Others find it as the service `shop`, at `host` or else at the listener's address.
pub(crate) async fn serve(
    config: Config,
    listener: TcpListener,
    host: Option<String>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> Result<()> {
    let defaults = Config { namespace: Some("shop".into()), ..Config::default() };
    // `start` does not wait for ZooKeeper. Until it is there, the health check says so.
    let client = config.or(defaults).builder()?.start()?;
    let routes = Router::new()
        .route("/health", get(health))
        .route("/stock", get(stock))
        .route("/deliveries/{delivery}/{items}", put(restock))
        .route("/orders/{order}", get(order))
        .route("/orders/{order}/{items}", put(place))
        .with_state(Shop::new(client.clone())?);

    let address = listener.local_addr()?;
    let host = host.unwrap_or_else(|| address.ip().to_string());
    let instance = ServiceInstance::new("shop", host, address.port());
    let replica = instance.id().to_owned();
    // Services find each other outside their own namespaces.
    let discovery = ServiceDiscovery::new(&client.without_namespace(), "/services")?;
    let registration = discovery.register_in_background(instance)?;

    println!("listening on {address}");
    let shutdown = shutdown.shared();
    // Callers are told to go elsewhere before the port closes.
    let deregistered = shutdown.clone().then(|()| timeout(NOTICE, registration.deregister())).map(drop);
    let serving = axum::serve(listener, routes).with_graceful_shutdown(deregistered).into_future();
    let shipping = shipping::run(&client, &replica, shutdown.clone());
    let served: Result<()> = tokio::select! {
        done = try_join(serving.err_into(), shipping.err_into()) => done.map(drop),
        // A caller who never finishes its request must not keep us.
        () = shutdown.then(|()| sleep(DEADLINE)) => Ok(()),
    };
    // Holds that are still running get time to finish, and the other replicas need not wait for an expiry.
    client.close().await;
    served
}

/// Resolves at SIGTERM or Ctrl-C.
pub(crate) fn termination() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

async fn health(State(shop): State<Shop>) -> Reply {
    let state = shop.client.state();
    let status = if state.is_connected() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, state.to_string())
}

async fn stock(State(shop): State<Shop>) -> Result<String, Reply> {
    Ok(in_time(shop.stock()).await?.to_string())
}

async fn restock(
    State(shop): State<Shop>,
    Path((delivery, items)): Path<(String, u64)>,
) -> Result<String, Reply> {
    Ok(in_time(shop.restock(&delivery, items)).await?.to_string())
}

async fn order(State(shop): State<Shop>, Path(order): Path<String>) -> Result<String, Reply> {
    let items = in_time(shop.items_of(&order)).await?;
    Ok(items.ok_or((StatusCode::NOT_FOUND, "no such order".into()))?.to_string())
}

async fn place(
    State(shop): State<Shop>,
    Path((order, items)): Path<(String, NonZeroU64)>,
) -> Result<Reply, Reply> {
    Ok(match in_time(shop.place(&order, items.get())).await? {
        Placement::Placed => (StatusCode::CREATED, "placed".into()),
        Placement::Repeated(items) => (StatusCode::OK, format!("already placed, for {items}")),
        Placement::SoldOut => (StatusCode::CONFLICT, "not enough stock".into()),
    })
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T, Reply> {
    match timeout(DEADLINE, work).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) if matches!(error.downcast_ref(), Some(Error::InvalidPath { .. })) => {
            Err((StatusCode::BAD_REQUEST, "the name is too long".into()))
        }
        Ok(Err(error)) => {
            eprintln!("a request failed: {error:#}");
            Err((StatusCode::SERVICE_UNAVAILABLE, "try again".into()))
        }
        Err(_) => Err((StatusCode::SERVICE_UNAVAILABLE, "timed out".into())),
    }
}
