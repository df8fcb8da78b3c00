//! The dialog that turns on act mode in a context that the operator has switched to.

use super::app::UiEffect;
use super::modal::Dialog;
use super::{Phrase, lease};
use crate::session::UserRequest;

pub fn ask() -> Dialog {
    Dialog::new("Allow writes to this cluster?", "Allow writes", UiEffect::Ask(UserRequest::AllowWrites), |cx| {
        let mut document = lease::place(cx);
        document.line(Phrase::plain(
            "The action keys then write to its Ingresses, and its unfinished certificate moves go on. \
             No other context is affected.",
        ));
        document
    })
}
