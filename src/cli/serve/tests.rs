//! The endpoints, before a real driver on a small cluster.

use std::net::SocketAddr;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::serve::Listener;
use clap::Parser;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower::ServiceExt;

use super::*;
use crate::cli::args::Cli;
use crate::cli::driver::{Aim, Input};

/// The demo's driver, which has yet to take a step.
fn rig() -> (Driver, Servers, Backstage) {
    let args = Cli::parse_from(["albscope", "--demo", "--no-aws"]).source;
    let (driver, feed) = Driver::new(Input::demo(Timestamp::now()), &args, Aim::Watch);
    let (queries, inbox) = mpsc::channel(MOST_QUERIES);
    let servers = Servers { servers: Vec::new(), inbox, waiting: Vec::new() };
    (driver, servers, Backstage { feed, queries, tally: Some(Arc::default()) })
}

async fn attended<T>(driver: &Driver, servers: &mut Servers, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            outcome = &mut work => return outcome,
            () = servers.asked() => servers.answer(driver),
        }
    }
}

async fn call(router: Router, method: &str, path: &str, body: String) -> (u16, String) {
    let request = http::Request::builder().method(method).uri(path).body(Body::from(body)).unwrap();
    let (head, body) = router.oneshot(request).await.unwrap().into_parts();
    (head.status.as_u16(), String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap())
}

async fn get(backstage: &Backstage, path: &str) -> (u16, String) {
    call(probes::router(backstage.clone()), "GET", path, String::new()).await
}

/// The creation of a broken Ingress, with some of the request's fields replaced.
async fn review(backstage: &Backstage, only_warns: bool, fields: Value) -> Value {
    let annotations = json!({"kubernetes.io/ingress.class": "alb", "alb.ingress.kubernetes.io/listen-ports": "eighty"});
    let object = json!({"metadata": {"namespace": "shop", "name": "new", "annotations": annotations}});
    let mut request = json!({"uid": "7", "kind": {"kind": "Ingress"}, "object": object, "oldObject": null});
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let router = webhook::router(backstage.clone(), only_warns);
    let (status, body) = call(router, "POST", "/validate", json!({"request": request}).to_string()).await;
    let response = serde_json::from_str::<Value>(&body).unwrap()["response"].take();
    assert_eq!((status, &response["uid"]), (200, &json!("7")));
    response
}

#[track_caller]
fn assert_warns(response: &Value, text: &str) {
    assert!(response["allowed"] == true && response["warnings"][0].as_str().unwrap().contains(text), "{response}");
}

#[tokio::test]
async fn a_fault_is_refused_or_warned_of_unless_the_write_is_exempt() {
    let (mut driver, mut servers, backstage) = rig();
    driver.step(Timestamp::now());
    attended(&driver, &mut servers, async {
        let refusal = review(&backstage, false, json!({})).await;
        assert!(refusal["allowed"] == false && refusal["status"]["message"].to_string().contains("listen-ports"));
        assert_warns(&review(&backstage, true, json!({})).await, "listen-ports");
        for exempt in [json!({"object": null}), json!({"options": {"fieldManager": "albscope"}}), json!({"kind": {}})] {
            assert_eq!(review(&backstage, false, exempt).await, json!({"uid": "7", "allowed": true, "warnings": []}));
        }
    })
    .await;
    let (_, metrics) = get(&backstage, "/metrics").await;
    assert!(metrics.contains("albscope_admissions_total{outcome=\"admitted\"} 3\n"), "{metrics}");
}

#[tokio::test]
async fn what_cannot_be_judged_passes_and_is_told_so() {
    let (mut driver, mut servers, backstage) = rig();
    assert_warns(&attended(&driver, &mut servers, review(&backstage, false, json!({}))).await, "not been read");
    driver.step(Timestamp::now());
    assert_warns(&review(&backstage, false, json!({"object": {"spec": 7}})).await, "not understood");
    assert_warns(&review(&backstage, false, json!({})).await, "busy");
    servers.close_after(async { assert_warns(&review(&backstage, false, json!({})).await, "stopping") }).await;

    for (body, status) in [("{]".into(), 400), (" ".repeat(webhook::LARGEST_REVIEW + 1), 413)] {
        assert_eq!(call(webhook::router(backstage.clone(), false), "POST", "/validate", body).await.0, status);
    }
}

#[tokio::test]
async fn it_is_ready_from_its_first_diagnosis_until_it_stops() {
    let (mut driver, mut servers, backstage) = rig();
    assert_eq!(attended(&driver, &mut servers, get(&backstage, "/healthz")).await.0, 200);
    assert_eq!(get(&backstage, "/readyz").await.0, 503);
    assert!(!get(&backstage, "/metrics").await.1.contains("albscope_groups"), "none is not zero");
    driver.step(Timestamp::now());
    assert_eq!(get(&backstage, "/readyz").await.0, 200);
    servers.close_after(async { assert_eq!(get(&backstage, "/readyz").await, (503, "stopping\n".into())) }).await;
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_off() {
    let mut port = Port::bind("--listen", SocketAddr::from(([127, 0, 0, 1], 0)), None).await.unwrap();
    port.lifetime = Duration::from_millis(50);
    let mut client = TcpStream::connect(port.local_addr().unwrap()).await.unwrap();
    client.write_all(b"GET /healthz HT").await.unwrap();
    let _server = port.serve(Router::new());
    let end = timeout(Duration::from_secs(60), client.read(&mut [0])).await.unwrap();
    assert_eq!(end.unwrap_or_default(), 0);
}
