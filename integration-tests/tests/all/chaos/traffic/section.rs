//! What a holder does with its lock, and how it bears witness to holding it.

use std::time::Duration;

use tokio::time::sleep;
use zookeeper_recipes::{Error, Hold, Result, Transaction, path};

use super::Turn;
use crate::chaos::history::{Counter, Event, Mode, Moment, Sighting, Store, now};
use crate::chaos::store::Access;

const LOOK_EVERY: Duration = Duration::from_millis(40);

/// How long a long hold lasts.
pub(super) const TERM: Duration = Duration::from_millis(150);

/// The node with the guarded counter of the lock at `lock`.
pub(in crate::chaos) fn counter_node(lock: &str) -> String {
    path::join("/counters", &path::segment(lock))
}

/// What a lock tells its holder.
pub(super) struct Evidence<'a> {
    /// The path and token of each of its parts.
    pub(super) tokens: Vec<(String, String)>,
    pub(super) is_held: &'a (dyn Fn() -> bool + Sync),
}

/// Records a hold. It looks once more when it is dropped, so a cancelled section is recorded to its end.
struct Witness<'a> {
    turn: &'a Turn<'a>,
    evidence: &'a Evidence<'a>,
    mode: Mode,
    from: Moment,
}

impl Witness<'_> {
    fn look(&self) -> bool {
        // The clock comes first. However long this process is stopped on either side of the check, a hold
        // that passes it was valid at this moment.
        let until = now();
        if !(self.evidence.is_held)() {
            return false;
        }
        let Self { turn: &Turn { process, recipe, .. }, mode, from, .. } = *self;
        for (path, token) in self.evidence.tokens.iter().cloned() {
            let number = process.orders.process;
            let sighting = Sighting { process: number, recipe, path, mode, token, from, until };
            process.journal.record(Event::Held(sighting));
        }
        true
    }
}

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        if !self.look() {
            self.turn.process.journal.record(Event::Lost);
        }
    }
}

impl Turn<'_> {
    /// The work never asks whether the lock is still held. Tokens and guards alone must keep it safe.
    pub(super) async fn section(&mut self, hold: &Hold, mode: Mode) -> Result<()> {
        let tokens = hold.tokens().map(|(path, token)| (path.into(), token.to_string())).collect();
        let evidence = Evidence { tokens, is_held: &|| hold.is_held() };
        // Shared holds are long more often, so that they do fill their lock.
        let odds = if mode == Mode::Exclusive { 40 } else { 6 };
        let is_long = self.recipe.is_election() || self.one_in(odds);
        let pause = if is_long { TERM } else { Duration::from_millis(self.rng.u64(..6)) };
        let choice = self.rng.u8(..if is_long { 2 } else { 4 });
        let work = async {
            match (mode, choice) {
                (Mode::Exclusive, 0) => self.update_guarded(hold, sleep(pause)).await?,
                (Mode::Exclusive, 1) => self.update_fenced(&evidence, self.outstay_faults(pause)).await,
                (_, 2) => sleep(pause).await,
                _ => self.outstay_faults(pause).await,
            }
            Ok(())
        };
        self.observe(&evidence, mode, work).await
    }

    pub(super) async fn observe<T>(
        &self,
        evidence: &Evidence<'_>,
        mode: Mode,
        work: impl Future<Output = T>,
    ) -> T {
        let witness = Witness { turn: self, evidence, mode, from: now() };
        let watch = async {
            while witness.look() {
                sleep(LOOK_EVERY).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = watch => never,
            value = work => value,
        }
    }

    /// A holder that let go soon after it was cut off would never test its lease. This one stays until the
    /// fault is over.
    pub(super) async fn outstay_faults(&self, at_least: Duration) {
        sleep(at_least).await;
        while self.process.client.commit(Transaction::new().check_exists("/")).await.is_err() {
            sleep(LOOK_EVERY).await;
        }
    }

    pub(super) async fn update_fenced(&self, evidence: &Evidence<'_>, meanwhile: impl Future<Output = ()>) {
        let (path, token) = &evidence.tokens[0];
        let access = async |write| {
            let access = Access { path: path.clone(), token: token.clone(), write };
            access.send(&self.process.orders.store).await
        };
        let update = async {
            let value = access(None).await?;
            meanwhile.await;
            access(Some(value + 1)).await
        };
        self.record_update(Store::Fenced, path, update.await);
    }

    /// The write names no version, so only the guard stands between it and a lost update.
    async fn update_guarded(&self, hold: &Hold, meanwhile: impl Future<Output = ()>) -> Result<()> {
        let (path, _) = hold.tokens().next().unwrap();
        let node = counter_node(path);
        let (bytes, _) = self.process.client.get(&node).await?;
        let value = u64::from_be_bytes(bytes.try_into().unwrap()) + 1;
        meanwhile.await;
        let stored = match hold.commit(Transaction::new().set(&node, &value.to_be_bytes())).await {
            Err(Error::LockLost { .. }) => None,
            Err(Error::OutcomeUnknown { .. }) => {
                self.outstay_faults(Duration::ZERO).await;
                return Ok(());
            }
            result => result.map(|_| Some(value))?,
        };
        self.record_update(Store::Guarded, path, stored);
        Ok(())
    }

    fn record_update(&self, store: Store, path: &str, stored: Option<u64>) {
        self.process.journal.record(match stored {
            Some(value) => Event::Stored { counter: Counter { store, path: path.into() }, value },
            None => Event::Refused(store),
        });
    }
}
