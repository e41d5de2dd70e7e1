//! The wait loop.

use super::name::{Contender, LAST_NUMBER, NodeKind};
use super::predecessors::PredecessorWatches;
use super::rule::{Rule, Turn};
use super::ticket::{Standing, Ticket};
use crate::nodes::existing;
use crate::{Result, Watch, path};

/// How a wait ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Waited {
    Granted,
    /// Someone is ahead, and we were not to wait.
    Busy,
    /// Our node was deleted.
    Missing,
}

impl Ticket {
    /// Waits for this ticket's turn if `patient`, and otherwise only finds out whether it has come.
    pub(super) async fn wait(&mut self, rule: Rule, patient: bool) -> Result<Waited> {
        let node = self.node.clone();
        let (session, directory) = (node.session(), path::split(node.path()).0);
        if matches!(&rule, Rule::AtMost { ours, .. } if ours.len() > 1) {
            // Being first says nothing of our other leases. Only a listing does.
            self.standing = Standing::New;
        }
        let mut predecessors = PredecessorWatches::default();
        while !self.standing.is_granted() {
            let has_waited = self.standing == Standing::Waiting;
            let is_full = matches!(rule, Rule::AtMost { .. }) && has_waited;
            predecessors.forget_events();
            let Some((queue, changed)) = self.look(&predecessors, is_full).await? else {
                return Ok(Waited::Missing);
            };
            let (ahead, is_next) = match rule.turn(node.name(), &queue) {
                Turn::Go => {
                    let is_first =
                        queue.iter().all(|other| other.name == node.name() || other.number > self.number);
                    self.standing = Standing::Listed { is_first, has_waited };
                    break;
                }
                Turn::Missing => return Ok(Waited::Missing),
                Turn::Full if !patient => return Ok(Waited::Busy),
                Turn::Full => {
                    self.stand_by(true);
                    if let Some(changed) = changed {
                        changed.await;
                    }
                    continue;
                }
                Turn::Behind(ahead) => (ahead, false),
                Turn::Next(ahead) => (ahead, true),
            };
            self.stand_by(is_next || queue.len() <= 3);
            drop(queue);

            if !patient {
                match session.exists(&path::join(directory, &ahead[0])).await? {
                    Some(stat) if stat.ephemeral_owner != 0 => return Ok(Waited::Busy),
                    _ => predecessors.ignore(ahead[0].clone()),
                }
                continue;
            }
            let (watched, is_queued) =
                tokio::join!(biased; predecessors.watch(session, directory, &ahead), self.watch_own());
            if !is_queued? {
                return Ok(Waited::Missing);
            }
            watched?;
            let is_gone = tokio::select! {
                biased;
                is_gone = predecessors.gone(if is_next { &ahead } else { &ahead[..1] }) => is_gone,
                () = self.touched() => false,
            };
            // Had our own node been deleted before the last of those, its event would have come first.
            if is_gone && is_next && self.watch.as_mut().is_some_and(|own| !own.has_fired()) {
                self.standing = Standing::HandedOver { is_reader: self.kind == NodeKind::Read };
            }
        }
        Ok(Waited::Granted)
    }

    /// Near the front, the lease is kept fresh, so that the grant need not wait for a renewal. Further
    /// back, a thousand waiters would cost the servers a steady stream of writes.
    fn stand_by(&mut self, is_near: bool) {
        self.standing = Standing::Waiting;
        if is_near && self.keeper.is_none() {
            self.keeper = Some(self.node.session().keep_lease());
        }
    }

    /// Lists the queue, with a watch on it if wanted. `None` if the directory is gone.
    async fn look(
        &self,
        predecessors: &PredecessorWatches,
        watch: bool,
    ) -> Result<Option<(Vec<Contender>, Option<Watch>)>> {
        let (session, directory) = (self.node.session(), self.directory());
        let listing = match watch {
            true => session.children_and_watch(directory).await.map(|(names, watch)| (names, Some(watch))),
            false => session.children(directory).await.map(|names| (names, None)),
        };
        let Some((names, watch)) = existing(listing)? else { return Ok(None) };
        let mut queue: Vec<_> = names
            .into_iter()
            .filter(|name| !predecessors.ignores(name))
            .filter_map(Contender::parse)
            .collect();
        if self.number == LAST_NUMBER {
            Box::pin(self.date(&mut queue)).await?;
        }
        Ok(Some((queue, watch)))
    }

    /// Looks up when each node was created, for a queue whose numbers no longer say.
    async fn date(&self, queue: &mut [Contender]) -> Result<()> {
        let nodes: Vec<_> =
            queue.iter().map(|contender| path::join(self.directory(), &contender.name)).collect();
        for (contender, read) in queue.iter_mut().zip(self.node.session().get_many(&nodes).await?) {
            // One that has just gone counts as ahead, and is found gone when it is watched. Leaving it out
            // could hide the read node that a writer left behind.
            contender.zxid = existing(read)?.map_or(0, |(_, stat)| stat.czxid);
            if contender.name == self.node.name() {
                contender.zxid = self.node.zxid();
            }
        }
        Ok(())
    }
}
