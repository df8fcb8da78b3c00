//! The proof of the engine: stories, and a seeded simulation. Both run the real engine under one judge.

mod app;
mod ends;
mod judge;
mod ownership;
mod people;
mod rig;
mod seeds;
pub mod stories;

pub use self::rig::Rig;
