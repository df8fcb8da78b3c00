//! The real binary against a real etcd and kube-apiserver, which `tests/lab/cluster` starts on loopback,
//! and against the AWS emulators of `tests/lab/aws`.
//!
//! Run with `cargo test --test e2e -- --ignored`.

#![cfg(unix)]

mod actions;
mod audit;
mod aws;
mod busy_stack;
mod connection;
mod contexts;
mod emulator;
mod faults;
mod fix;
mod gateways;
mod incident;
mod installation;
mod keeper;
mod lab;
mod lease;
mod login;
mod permissions;
mod proxy;
mod reconcile;
mod report;
mod scenario;
mod site;
#[path = "../support/terminal.rs"]
mod terminal;
mod traffic;
mod webhook;
