//! `zklock status`: the locks under a path, as a table or as JSON.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use zookeeper_recipes::{Client, NodeKind, Participant};

use crate::args::Status;
use crate::exit::{DENIED, Exit, Failure, Result};
use crate::output::{escape, escape_json, print};
use crate::survey::{self, Lock, Survey};

/// One long path does not widen every row.
const WIDEST_COLUMN: usize = 60;

pub(crate) async fn status(args: &Status, client: &Client) -> Result<Exit> {
    let Survey { locks, denied } = survey::below(client, &args.path).await?;
    let now = SystemTime::now();
    let text = if args.json { json(&locks, now) } else { table(&locks, now) };
    // A pager may leave the write waiting, and signals must still be heard.
    let printed = tokio::task::spawn_blocking(|| print(text)).await;
    printed.map_err(Failure::cannot("write the output"))??;
    match denied.as_slice() {
        [] => Ok(Exit::SUCCESS),
        [first, ..] => Err(Failure::new(
            DENIED,
            format_args!(
                "locks may be missing: an ACL hides {first:?}, and {} other paths",
                denied.len() - 1
            ),
        )),
    }
}

fn table(locks: &[Lock], now: SystemTime) -> String {
    let mut rows = vec![["PATH", "KIND", "STATE", "AGE", "WHO"].map(String::from)];
    for lock in locks {
        rows.extend(lock.queue.iter().map(|entry| {
            let state = match (entry.is_holder, entry.is_revoked()) {
                (true, false) if entry.may_be_idle() => "holds/keeps",
                (true, false) => "holds",
                (true, true) => "revoked",
                (false, _) => "waits",
            };
            let (age, who) = (brief(age(entry, now)), survey::name(entry));
            [&lock.path, kind(entry.kind), state, &age, &who].map(escape)
        }));
    }
    let [a, b, c, d] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    let line = |[path, kind, state, age, who]: &[String; 5]| {
        format!("{path:a$}  {kind:b$}  {state:c$}  {age:>d$}  {who}\n")
    };
    rows.iter().map(line).collect()
}

fn json(locks: &[Lock], now: SystemTime) -> String {
    let describe = |entry: &Participant| {
        let since = entry.since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        json!({
            "kind": kind(entry.kind),
            "id": (!entry.is_revoked() || !entry.id.is_empty()).then_some(&entry.id),
            "host": entry.host(),
            "pid": entry.pid(),
            "session": format!("{:#x}", entry.session_id),
            "node": entry.node,
            "since_ms": since.as_millis(),
            "age_ms": age(entry, now).as_millis(),
            "revoked": entry.is_revoked(),
            "may_be_idle": entry.may_be_idle(),
            "limit": entry.limit(),
        })
    };
    let locks = locks.iter().map(|lock| {
        let side = |holds| -> Value {
            lock.queue.iter().filter(|entry| entry.is_holder == holds).map(describe).collect()
        };
        json!({ "path": lock.path, "holders": side(true), "waiters": side(false) })
    });
    escape_json(&locks.collect::<Value>().to_string()) + "\n"
}

fn kind(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::Mutex => "mutex",
        NodeKind::Read => "read",
        NodeKind::Write => "write",
        NodeKind::Latch => "latch",
        NodeKind::Lease => "permit",
        _ => "other",
    }
}

/// Zero if the server's clock is ahead of ours.
fn age(entry: &Participant, now: SystemTime) -> Duration {
    now.duration_since(entry.since).unwrap_or_default()
}

/// The two largest units.
fn brief(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86400, seconds / 3600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_shows_its_two_largest_units() {
        let ages = [0, 59, 60, 3599, 3660, 86399, 90000].map(|s| brief(Duration::from_secs(s)));
        assert_eq!(ages, ["0s", "59s", "1m00s", "59m59s", "1h01m", "23h59m", "1d01h"]);
    }
}
