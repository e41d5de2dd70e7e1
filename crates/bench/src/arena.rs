//! Gives the contenders their turns.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use peers::{Language, Peer};

use crate::cluster::Cluster;
use crate::contender::Contender;
use crate::history::{Cycle, History};
use crate::rust;
use crate::workload::{Recipe, Run, Workload};

/// How much measuring a row gets.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    pub(crate) rounds: usize,
    /// Of one contender's turn in one round.
    pub(crate) length: Duration,
    /// Whether the first round is preceded by one that does not count.
    pub(crate) rehearse: bool,
    /// Whether a turn begins with its workload's lead-in.
    pub(crate) lead_in: bool,
}

pub(crate) struct Arena<'a> {
    cluster: &'a Cluster,
    peers: HashMap<Language, Peer>,
}

impl<'a> Arena<'a> {
    /// Starts the processes of these contenders. They live as long as the arena, so they stay warm.
    pub(crate) async fn new(cluster: &'a Cluster, contenders: &[Contender]) -> Result<Self> {
        let mut peers = HashMap::new();
        for language in contenders.iter().filter_map(|contender| contender.language()) {
            peers.insert(language, Peer::start(language, &cluster.connect_string(false), "").await?);
        }
        Ok(Self { cluster, peers })
    }

    /// Has the JVMs, the servers' and Curator's, compile the paths that locks take.
    pub(crate) async fn warm_up(&mut self) -> Result<()> {
        let curator = self.peers.contains_key(&Language::Java).then_some(Contender::Curator);
        for contender in curator.into_iter().chain([Contender::Bare, Contender::Ours]) {
            // Ours use transactions, which the server compiles apart from the requests of the others.
            let seconds = if contender == Contender::Bare { 1 } else { 6 };
            for workload in [Recipe::Mutex.by(8, 1), Recipe::Mutex.by(1, 64).fresh()] {
                self.turn(contender, &workload, None, Duration::ZERO, Duration::from_secs(seconds)).await?;
            }
        }
        Ok(())
    }

    /// Each contender's history in each round. Contenders alternate, so that a slow spell falls on them all.
    pub(crate) async fn measure(
        &mut self,
        workload: &Workload,
        contenders: &[Contender],
        effort: Effort,
    ) -> Result<Vec<(Contender, Vec<History>)>> {
        let supported = contenders.iter().filter(|contender| contender.supports(workload));
        let mut results: Vec<_> = supported.map(|&contender| (contender, Vec::new())).collect();
        let has_tree = workload.nodes > 0 && !results.is_empty();
        let tree = if has_tree { Some(self.cluster.directory(workload.nodes).await?) } else { None };

        // Only a JVM needs to rehearse: Curator's, or the server's for requests that no lock makes.
        for &(contender, _) in &results {
            if effort.rehearse && (contender == Contender::Curator || has_tree) {
                self.turn(contender, &workload.hurried(), tree.as_deref(), Duration::ZERO, effort.length * 2)
                    .await?;
            }
        }
        let lead_in = if effort.lead_in { workload.lead_in } else { Duration::ZERO };
        for round in 0..effort.rounds {
            for place in 0..results.len() {
                let next = (round + place) % results.len();
                let (contender, histories) = &mut results[next];
                histories
                    .push(self.turn(*contender, workload, tree.as_deref(), lead_in, effort.length).await?);
            }
        }
        if let Some(tree) = tree {
            self.cluster.sweep(&tree).await?;
        }
        Ok(results)
    }

    /// Runs on the prepared tree, or else in a directory that exists for this turn alone. Its `lead_in`
    /// does not count.
    async fn turn(
        &mut self,
        contender: Contender,
        workload: &Workload,
        tree: Option<&str>,
        lead_in: Duration,
        length: Duration,
    ) -> Result<History> {
        let directory = match tree {
            Some(tree) => tree.to_owned(),
            None => self.cluster.directory(0).await?,
        };
        let connect_string = self.cluster.connect_string(workload.delayed);
        let run = Run { workload: workload.clone(), connect_string, directory, length: lead_in + length };
        let check = |cycles| {
            let history = History::check(workload, cycles)?;
            if lead_in.is_zero() { Ok(history) } else { history.steady_part(lead_in, length) }
        };
        let history = self.record(contender, &run).await.and_then(check);
        let history = history.with_context(|| format!("in the turn of {}", contender.label()))?;
        if tree.is_none() {
            self.cluster.sweep(&run.directory).await?;
        }
        Ok(history)
    }

    async fn record(&mut self, contender: Contender, run: &Run) -> Result<Vec<Cycle>> {
        match contender.language() {
            Some(language) => {
                let peer = self.peers.get_mut(&language).context("its process was not started")?;
                peer.ask(&run.command()).await?.split(' ').map(str::parse).collect()
            }
            None if contender == Contender::Bare => rust::run::<rust::Bare>(contender, run).await,
            None if contender == Contender::Unchecked => rust::run::<rust::Unchecked>(contender, run).await,
            None => rust::run::<rust::Ours>(contender, run).await,
        }
    }
}
