//! `zklock revoke`: ask the holders of a lock to let go.

use zookeeper_recipes::{Client, NodeKind, revoke_holders};

use crate::exit::{Exit, Failure, Result};
use crate::output::{escape, print};
use crate::survey;

const NOBODY_ASKED: u8 = 1;

pub(crate) async fn revoke(path: &str, client: &Client) -> Result<Exit> {
    let mut result = Err(Failure::new(NOBODY_ASKED, format_args!("nobody holds {path}")));
    for lock in survey::at(client, path).await? {
        let Some(holders) = lock.name_holders() else { continue };
        if lock.kind() == NodeKind::Latch {
            let reason = format!("{path} is a leader latch, whose leader cannot be asked");
            return Err(Failure::new(NOBODY_ASKED, reason));
        }
        if revoke_holders(client, &lock.queue).await? > 0 {
            print(escape(&format!("asked {holders} to let go of {path}")) + "\n")?;
            result = Ok(Exit::SUCCESS);
        }
    }
    result
}
