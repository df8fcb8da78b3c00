//! Themes: a style for each role that text can play.

#[derive(Clone, Debug)]
pub struct Theme;

impl Theme {
    pub fn load(_name_or_file: Option<&str>) -> anyhow::Result<Self> {
        Ok(Self)
    }
}
