//! The HTTP endpoints, tested against a real runtime on the demo cluster.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::serve::Listener;
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower::ServiceExt;

use super::*;
use crate::runtime::{DataSource, RuntimeOptions};

/// The demo's runtime, which has yet to take a step.
fn rig() -> (Runtime, HttpServers, HandlerState) {
    let runtime = Runtime::new(DataSource::demo(), |_| RuntimeOptions::default());
    let feed = runtime.subscribe();
    let (queries, inbox) = mpsc::channel(MAX_QUERIES);
    let servers = HttpServers { servers: Vec::new(), inbox, waiting: Vec::new() };
    (runtime, servers, HandlerState { feed, queries, admissions: Some(Arc::default()) })
}

async fn serving<T>(runtime: &Runtime, servers: &mut HttpServers, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            outcome = &mut work => return outcome,
            () = servers.asked() => servers.answer(runtime),
        }
    }
}

async fn call(router: Router, method: &str, path: &str, body: String) -> (u16, String) {
    let request = http::Request::builder().method(method).uri(path).body(Body::from(body)).unwrap();
    let (head, body) = router.oneshot(request).await.unwrap().into_parts();
    (head.status.as_u16(), String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap())
}

async fn get(state: &HandlerState, path: &str) -> (u16, String) {
    call(probes::router(state.clone()), "GET", path, String::new()).await
}

/// Reviews the creation of a broken Ingress, with `fields` replacing those of the request.
async fn review(state: &HandlerState, only_warns: bool, fields: Value) -> Value {
    let annotations = json!({"kubernetes.io/ingress.class": "alb", "alb.ingress.kubernetes.io/listen-ports": "eighty"});
    let object = json!({"metadata": {"namespace": "shop", "name": "new", "annotations": annotations}});
    let mut request = json!({"uid": "7", "kind": {"kind": "Ingress"}, "object": object, "oldObject": null});
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let router = webhook::router(state.clone(), only_warns);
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
    let (mut runtime, mut servers, state) = rig();
    runtime.step(Timestamp::now());
    serving(&runtime, &mut servers, async {
        let refusal = review(&state, false, json!({})).await;
        assert!(refusal["allowed"] == false && refusal["status"]["message"].to_string().contains("listen-ports"));
        assert_warns(&review(&state, true, json!({})).await, "listen-ports");
        for exempt in [json!({"object": null}), json!({"options": {"fieldManager": "albscope"}}), json!({"kind": {}})] {
            assert_eq!(review(&state, false, exempt).await, json!({"uid": "7", "allowed": true, "warnings": []}));
        }
    })
    .await;
    let (_, metrics) = get(&state, "/metrics").await;
    assert!(metrics.contains("albscope_admissions_total{outcome=\"admitted\"} 3\n"), "{metrics}");
}

#[tokio::test]
async fn what_cannot_be_judged_passes_and_is_told_so() {
    let (mut runtime, mut servers, state) = rig();
    assert_warns(&serving(&runtime, &mut servers, review(&state, false, json!({}))).await, "not been read");
    runtime.step(Timestamp::now());
    assert_warns(&review(&state, false, json!({"object": {"spec": 7}})).await, "not understood");
    assert_warns(&review(&state, false, json!({})).await, "busy");
    servers.close_after(async { assert_warns(&review(&state, false, json!({})).await, "stopping") }).await;

    for (body, status) in [("{]".into(), 400), (" ".repeat(body_limiter::LARGEST_REVIEW + 1), 413)] {
        assert_eq!(call(webhook::router(state.clone(), false), "POST", "/validate", body).await.0, status);
    }
}

#[tokio::test]
async fn it_is_ready_from_its_first_diagnosis_until_it_stops() {
    let (mut runtime, mut servers, state) = rig();
    assert_eq!(serving(&runtime, &mut servers, get(&state, "/healthz")).await.0, 200);
    assert_eq!(get(&state, "/readyz").await.0, 503);
    assert!(!get(&state, "/metrics").await.1.contains("albscope_groups"), "none is not zero");
    runtime.step(Timestamp::now());
    assert_eq!(get(&state, "/readyz").await.0, 200);
    servers.close_after(async { assert_eq!(get(&state, "/readyz").await, (503, "stopping\n".into())) }).await;
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_off() {
    let mut port = HttpListener::bind("--listen", SocketAddr::from(([127, 0, 0, 1], 0)), None).await.unwrap();
    port.lifetime = Duration::from_millis(50);
    let mut client = TcpStream::connect(port.local_addr().unwrap()).await.unwrap();
    client.write_all(b"GET /healthz HT").await.unwrap();
    let _server = port.serve(Router::new());
    let end = timeout(Duration::from_secs(60), client.read(&mut [0])).await.unwrap();
    assert_eq!(end.unwrap_or_default(), 0);
}

#[tokio::test]
async fn idle_connections_give_way_to_a_probe() {
    let mut port = HttpListener::bind("--listen", SocketAddr::from(([127, 0, 0, 1], 0)), None).await.unwrap();
    port.lifetime = Duration::from_secs(3600);
    let address = port.local_addr().unwrap();
    let _server = port.serve(Router::new().fallback(|| async { "ok" }));
    let (mut idle, mut answer) = (Vec::new(), String::new());
    let probe = async {
        for _ in 0..300 {
            idle.push(TcpStream::connect(address).await.unwrap());
        }
        let mut probe = TcpStream::connect(address).await.unwrap();
        probe.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await.unwrap();
        probe.read_to_string(&mut answer).await.unwrap();
        assert_eq!(idle[0].read(&mut [0]).await.unwrap_or_default(), 0);
    };
    timeout(Duration::from_secs(30), probe).await.unwrap();
    assert!(answer.ends_with("ok"), "{answer}");
}

#[tokio::test]
async fn large_reviews_are_read_one_at_a_time_and_hold_up_no_small_one() {
    let (_runtime, _servers, state) = rig();
    let (router, megabytes) = (webhook::router(state, false), Arc::new(AtomicUsize::new(0)));
    let unfinished = || {
        let megabytes = Arc::clone(&megabytes);
        let chunks = stream::iter(0..6).map(move |_| {
            megabytes.fetch_add(1, Ordering::Relaxed);
            std::io::Result::Ok(Bytes::from(vec![b' '; 1 << 20]))
        });
        let request = http::Request::post("/validate").body(Body::from_stream(chunks.chain(stream::pending())));
        let mut review = Box::pin(router.clone().oneshot(request.unwrap()));
        assert!((&mut review).now_or_never().is_none());
        review
    };
    let mut reviews: Vec<_> = std::iter::repeat_with(unfinished).take(8).collect();
    // The first review's six chunks were read, and one chunk of each of the other seven.
    assert_eq!(megabytes.load(Ordering::Relaxed), 6 + 7);
    assert_eq!(call(router.clone(), "POST", "/validate", json!({"request": {}}).to_string()).await.0, 200);

    drop(reviews.remove(0));
    assert!((&mut reviews[0]).now_or_never().is_none());
    assert_eq!(megabytes.load(Ordering::Relaxed), 6 + 7 + 5);
}

#[tokio::test]
async fn the_wildcard_of_ipv6_falls_back_to_ipv4_on_a_host_without_it() {
    use std::io::ErrorKind;
    let bound = async |address: &str, failure: Option<ErrorKind>| {
        let bind = |address: SocketAddr| {
            let failure = failure.filter(|_| address.is_ipv6());
            std::future::ready(failure.map_or_else(|| Ok(address.to_string()), |kind| Err(kind.into())))
        };
        listener::bind_either_family(address.parse().unwrap(), bind).await.ok()
    };
    assert_eq!(bound("[::]:8080", None).await.unwrap(), "[::]:8080");
    assert_eq!(bound("0.0.0.0:8080", None).await.unwrap(), "0.0.0.0:8080");
    assert_eq!(bound("[::]:8080", Some(ErrorKind::Unsupported)).await.unwrap(), "0.0.0.0:8080");
    assert_eq!(bound("[::]:8080", Some(ErrorKind::AddrInUse)).await, None);
    assert_eq!(bound("[::1]:8080", Some(ErrorKind::Unsupported)).await, None);
}

#[tokio::test]
async fn the_data_is_not_current_while_the_runtime_is_stuck() {
    let (mut runtime, mut servers, mut state) = rig();
    runtime.monitor();
    runtime.step(Timestamp::now());
    let work = runtime.activity.begin();
    let stale = state.feed.wait_for(|feed| feed.check_current().is_err());
    drop(timeout(Duration::from_secs(60), stale).await.unwrap());
    let (status, why) = get(&state, "/readyz").await;
    assert!(status == 503 && why.contains("one evaluation is taking over 5s"), "{why}");
    assert!(get(&state, "/metrics").await.1.contains("\nalbscope_cluster_current 0"));

    // The runtime read nothing during the slow work, so its data is stale until its next step.
    drop(work);
    assert_warns(&serving(&runtime, &mut servers, review(&state, false, json!({}))).await, "stale");
    runtime.changed().await;
    runtime.step(Timestamp::now());
    assert_eq!(get(&state, "/readyz").await.0, 200);
}
