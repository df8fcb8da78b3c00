//! The command line, as a user meets it. These tests need nothing but the binary.

mod cases;
mod commands;
mod formats;
mod input;
mod route;
mod support;
