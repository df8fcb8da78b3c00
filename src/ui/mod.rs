//! The console: views over an immutable snapshot.
//!
//! [`terminal`] does all the I/O. [`app`] holds a stack of [`views`] and at most one [`modal`], and
//! turns keys into actions through the table in [`keys`]. Views say what to show as
//! [phrases](phrase) and [documents](document), which make cluster text safe and leave colours to
//! the [`theme`].

mod app;
mod ascii;
mod chrome;
mod clipboard;
mod command;
mod consent;
mod document;
mod editor;
mod filter;
mod history;
mod job;
mod keys;
mod lease;
mod modal;
mod operate;
mod page;
mod phrase;
mod shell;
mod stack;
mod table;
mod tabs;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod view;
mod views;
mod words;
mod yaml;

use self::document::Document;
use self::keys::Sort;
use self::operate::{ActionTarget, Mark};
use self::page::{PageContent, TextPage};
use self::phrase::Phrase;
use self::table::{Column, Table, TableSource};
pub use self::terminal::{ConsoleOptions, run};
use self::theme::TextRole;
pub use self::theme::Theme;
use self::view::{Selection, View, ViewContext, ViewEffect};
