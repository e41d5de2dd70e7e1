//! Replicas of an HTTP service register themselves, and a caller balances over those that are in service.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, Response};
use axum::routing::get;
use hyper_util::client::legacy::Client as HttpClient;
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpListener;
use tower::balance::p2c::Balance;
use tower::load::{CompleteOnResponse, PendingRequestsDiscover};
use tower::{BoxError, Service, ServiceExt, service_fn};
use zookeeper_discovery::{Client, Registration, ServiceDiscovery, ServiceInstance};
use zookeeper_testkit::eventually;

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::builder(examples::zookeeper().await).connect().await?;
    let discovery = ServiceDiscovery::new(&client, "/services")?;
    let ann = replica(&discovery, "ann").await?;
    let bob = replica(&discovery, "bob").await?;

    // Each instance gets a tower service that sends a path to it. They share one pool of connections.
    let greeters = discovery.watch("greeter").await?;
    let http = HttpClient::builder(TokioExecutor::new()).build_http();
    let endpoints = greeters.discover(move |instance| {
        let (http, base) = (http.clone(), instance.uri()?);
        Some(service_fn(move |path: &str| {
            let request = Request::get(format!("{base}{path}")).body(Body::empty());
            let sent = request.map(|request| http.request(request));
            async { Ok::<_, BoxError>(sent?.await?.map(Body::new)) }
        }))
    });
    let mut balancer = Balance::new(PendingRequestsDiscover::new(endpoints, CompleteOnResponse::default()));
    ensure!(call_often(&mut balancer).await? == ["ann", "bob"]);

    println!("cat starts, and ann is taken out of service");
    let cat = replica(&discovery, "cat").await?;
    ann.set_in_service(false).await?;
    let has_heard = async || greeters.out_of_service().len() == 1 && greeters.instances().len() == 2;
    eventually("the caller has heard", has_heard).await;
    ensure!(call_often(&mut balancer).await? == ["bob", "cat"]);

    tokio::try_join!(ann.deregister(), bob.deregister(), cat.deregister())?;
    client.close().await;
    Ok(())
}

/// Starts a server that answers with its name. It listens first, so that no caller finds it too early.
async fn replica(discovery: &ServiceDiscovery, name: &'static str) -> Result<Registration> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, Router::new().route("/name", get(name))).into_future());
    Ok(discovery.register(ServiceInstance::new("greeter", address.ip(), address.port())).await?)
}

/// Makes a hundred calls, and gives the names of those who answered.
async fn call_often(
    balancer: &mut impl Service<&'static str, Response = Response<Body>, Error = BoxError>,
) -> Result<Vec<String>> {
    let mut answers = BTreeMap::<_, u32>::new();
    for _ in 0..100 {
        let response = async { balancer.ready().await?.call("/name").await };
        let body = to_bytes(response.await.map_err(|error| anyhow!(error))?.into_body(), 1024).await?;
        *answers.entry(String::from_utf8(body.into())?).or_default() += 1;
    }
    println!("answers: {answers:?}");
    Ok(answers.into_keys().collect())
}
