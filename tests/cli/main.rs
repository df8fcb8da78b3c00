//! The command line, as a user meets it. These tests need nothing but the binary.

mod actions;
mod cases;
mod commands;
mod console;
mod console_actions;
mod diff;
mod engine;
mod formats;
mod hangs;
mod hostile;
mod input;
mod layers;
mod released;
mod repositories;
mod resident;
mod route;
mod saved;
mod settings;
mod support;
#[cfg(unix)]
#[path = "../support/terminal.rs"]
mod terminal;
