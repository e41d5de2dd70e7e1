//! Writing to people, of text that other processes chose.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::exit::{Failure, OUTPUT, Result};

/// How long the end of the program waits for remarks that nobody is reading.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Writes to standard output. A reader that has gone, as `head` does, is no error.
pub(crate) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(OUTPUT, format_args!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes one escaped line to standard error, if that can be done.
pub(crate) fn say(message: impl Display) {
    let line = format!("zklock: {}\n", escape(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Says it on another thread, in order. A stalled pipe or Ctrl-S must not keep us from tending the lock.
pub(crate) fn remark(message: impl Display) {
    let (message, (done, this)) = (message.to_string(), channel());
    let previous = swap_last_remark(Some(this));
    let _ = std::thread::Builder::new().spawn(move || {
        let _ = previous.map(|previous| previous.recv());
        say(message);
        drop(done);
    });
}

pub(crate) fn await_remarks() {
    let _ = swap_last_remark(None).map(|last| last.recv_timeout(LAST_WORDS));
}

/// A remark's channel closes once it is written.
fn swap_last_remark(next: Option<Receiver<()>>) -> Option<Receiver<()>> {
    static LAST: Mutex<Option<Receiver<()>>> = Mutex::new(None);
    std::mem::replace(&mut LAST.lock().unwrap_or_else(PoisonError::into_inner), next)
}

/// Spells out the characters that a terminal would obey rather than show.
pub(crate) fn escape(text: &str) -> String {
    replace_controls(text, |control| control.escape_default().to_string())
}

/// Does the same for compact JSON, whose own rules let DEL, the C1 controls and the rest through.
pub(crate) fn escape_json(json: &str) -> String {
    replace_controls(json, |control| format!("\\u{:04x}", u32::from(control)))
}

fn replace_controls(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            safe.push_str(&spell(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Besides the controls proper, these break a line or reorder it.
fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn controls_are_spelled_out_and_other_text_is_left_alone() {
        assert_eq!(escape("a\x1b[2J\n\u{9b}\u{202e}"), r"a\u{1b}[2J\n\u{9b}\u{202e}");
        assert_eq!(escape("/注文/ré \"1\""), "/注文/ré \"1\"");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn escaped_json_has_no_controls_and_means_the_same(text in r"[\x00-\xff\u{2020}-\u{2070}🔒]*") {
            let json = escape_json(&serde_json::to_string(&text).unwrap());
            prop_assert!(!json.contains(is_control));
            prop_assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        }
    }
}
