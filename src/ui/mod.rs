//! The console: views over an immutable snapshot.

mod port;
mod theme;

pub use self::port::*;
pub use self::theme::Theme;

pub async fn run(_console: Console) -> anyhow::Result<()> {
    anyhow::bail!("this build has no console; use `albscope audit`")
}
