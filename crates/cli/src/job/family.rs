//! The processes of a command: its group, and on Linux the groups that its descendants have founded, as
//! `timeout` and interactive shells do.

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::processes::{self, Process};

#[derive(Default)]
pub(super) struct Family {
    groups: Vec<Pid>,
    hung_up: Vec<Pid>,
}

/// A zombie keeps its group in being until it is reaped.
pub(super) fn is_gone(group: Pid) -> bool {
    killpg(group, None) == Err(Errno::ESRCH)
}

impl Family {
    pub(super) fn of(leader: Pid) -> Self {
        Self { groups: vec![leader], ..Self::default() }
    }

    pub(super) fn groups(&self) -> &[Pid] {
        &self.groups
    }

    /// `false` if it was known.
    pub(super) fn add(&mut self, group: Pid) -> bool {
        let is_new = !self.groups.contains(&group);
        self.groups.extend(is_new.then_some(group));
        is_new
    }

    /// Looks for new groups. Do so before a signal, since a parent that dies takes the trail with it.
    pub(super) fn trace(&mut self) -> &mut Self {
        self.adopt(&processes::all());
        self
    }

    pub(super) fn signal(&self, signal: Signal) {
        for &group in &self.groups {
            let _ = killpg(group, signal);
        }
    }

    /// Continues them. Children come first, or a shell would see that its job had stopped.
    pub(super) fn thaw(&self) {
        for &group in self.groups.iter().rev() {
            let _ = killpg(group, Signal::SIGCONT);
        }
    }

    /// Ends a group that has stopped for a terminal that it can never have, as the kernel does with stopped
    /// orphans. One that ignores the hangup would only stop again, so the second time it is killed.
    pub(super) fn hang_up(&mut self, group: Pid) {
        let signal = if self.hung_up.contains(&group) { Signal::SIGKILL } else { Signal::SIGHUP };
        self.hung_up.push(group);
        let _ = killpg(group, signal).and_then(|()| killpg(group, Signal::SIGCONT));
    }

    /// Whether only zombies are left, which their parents may never reap. A scan can miss a new process, so
    /// this is sure only after `SIGKILL`.
    pub(super) fn is_dead(&self) -> bool {
        processes::all().iter().all(|process| process.is_zombie || !self.groups.contains(&process.group))
    }

    /// Forgets the groups that are gone, before their ids can be given to strangers.
    pub(super) fn prune(&mut self) {
        self.groups.retain(|&group| !is_gone(group));
        self.hung_up.retain(|group| self.groups.contains(group));
    }

    fn adopt(&mut self, all: &[Process]) {
        let mut members: Vec<_> = all.iter().filter(|p| self.groups.contains(&p.group)).collect();
        while let Some(member) = members.pop() {
            for child in all.iter().filter(|p| p.parent == member.id && p.id == p.group) {
                if self.add(child.group) {
                    members.extend(all.iter().filter(|p| p.group == child.group));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process([id, parent, group]: [i32; 3]) -> Process {
        let [id, parent, group] = [id, parent, group].map(Pid::from_raw);
        Process { id, parent, group, is_zombie: false }
    }

    #[test]
    fn groups_that_descendants_founded_are_adopted_and_those_they_joined_are_not() {
        let ours = [[10, 2, 10], [11, 10, 11], [12, 11, 11], [13, 12, 13]];
        let others = [[2, 1, 2], [14, 10, 2], [20, 2, 20]];
        let all: Vec<_> = ours.into_iter().chain(others).map(process).collect();
        let mut family = Family::of(Pid::from_raw(10));
        family.adopt(&all);
        assert_eq!(family.groups, [10, 11, 13].map(Pid::from_raw));
    }
}
