//! The real binary against a real etcd and kube-apiserver, which `tests/lab/cluster` starts on loopback.
//!
//! Run with `cargo test --test e2e -- --ignored`.

#![cfg(unix)]

mod audit;
mod connection;
mod incident;
mod lab;
mod permissions;
mod report;
mod scenario;
#[path = "../support/terminal.rs"]
mod terminal;
