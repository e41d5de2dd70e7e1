//! The processes of a command: its group, and on Linux the groups that its descendants have founded, as
//! `timeout` and interactive shells do.

use std::fs;

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

pub(super) struct Family {
    groups: Vec<Pid>,
}

/// A process that has not ended.
#[derive(Debug, PartialEq, Eq)]
struct Process {
    id: Pid,
    parent: Pid,
    group: Pid,
}

impl Family {
    pub(super) fn of(leader: Pid) -> Self {
        Self { groups: vec![leader] }
    }

    /// Signals them all. It looks for new groups first, since a parent that dies takes the trail with it.
    pub(super) fn signal(&mut self, signal: Signal) {
        self.adopt(&processes().unwrap_or_default());
        for &group in &self.groups {
            let _ = killpg(group, signal);
        }
    }

    /// Forgets the groups that are gone, before their ids can be given to strangers.
    pub(super) fn prune(&mut self) {
        self.groups.retain(|&group| killpg(group, None) != Err(Errno::ESRCH));
    }

    pub(super) fn has_ended(&mut self) -> bool {
        self.prune();
        // A zombie keeps its group in being, and in a container there may be nobody to reap it.
        self.groups.is_empty()
            || processes().is_some_and(|all| !all.iter().any(|p| self.groups.contains(&p.group)))
    }

    fn adopt(&mut self, all: &[Process]) {
        let mut members: Vec<_> = all.iter().filter(|p| self.groups.contains(&p.group)).collect();
        while let Some(member) = members.pop() {
            for child in all.iter().filter(|p| p.parent == member.id && p.id == p.group) {
                if !self.groups.contains(&child.group) {
                    self.groups.push(child.group);
                    members.extend(all.iter().filter(|p| p.group == child.group));
                }
            }
        }
    }
}

/// `None` where the system does not list them.
fn processes() -> Option<Vec<Process>> {
    let entries = fs::read_dir("/proc").ok().filter(|_| cfg!(target_os = "linux"))?;
    let read = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        Process::parse(id, &String::from_utf8_lossy(&fs::read(entry.path().join("stat")).ok()?))
    };
    Some(entries.flatten().filter_map(read).collect())
}

impl Process {
    /// Reads `ID (NAME) STATE PARENT GROUP ...`, where the name can be any text.
    fn parse(id: i32, stat: &str) -> Option<Self> {
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let pid = |index: usize| fields.get(index)?.parse().ok().map(Pid::from_raw);
        // A process whose first thread has ended reads as a zombie while its others still run.
        let (state, threads) = (*fields.first()?, *fields.get(17)?);
        let has_ended = matches!(state, "Z" | "X") && matches!(threads, "0" | "1");
        let process = Self { id: Pid::from_raw(id), parent: pid(1)?, group: pid(2)? };
        (!has_ended).then_some(process)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process([id, parent, group]: [i32; 3]) -> Process {
        let [id, parent, group] = [id, parent, group].map(Pid::from_raw);
        Process { id, parent, group }
    }

    #[test]
    fn a_name_cannot_pose_as_other_fields_and_a_zombie_has_ended() {
        let stat = |state, threads| {
            format!("7 (a) Z 1 1) {state} 5 6 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0")
        };
        assert_eq!(Process::parse(7, &stat("S", 1)), Some(process([7, 5, 6])));
        assert_eq!(Process::parse(7, &stat("Z", 2)), Some(process([7, 5, 6])));
        assert_eq!(Process::parse(7, &stat("Z", 1)), None);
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
