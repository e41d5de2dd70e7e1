//! What Linux tells of other processes. Elsewhere the lists are empty.

use std::fs;

use nix::unistd::{Pid, getpgrp, getsid};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Process {
    pub(super) id: Pid,
    pub(super) parent: Pid,
    pub(super) group: Pid,
    pub(super) is_zombie: bool,
}

/// This is slow, and misses those that start meanwhile.
pub(super) fn all() -> Vec<Process> {
    let entries = fs::read_dir("/proc").ok().filter(|_| cfg!(target_os = "linux"));
    let read = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        Process::parse(id, &String::from_utf8_lossy(&fs::read(entry.path().join("stat")).ok()?))
    };
    entries.into_iter().flatten().flatten().filter_map(read).collect()
}

/// Those of its first thread, which is also the one that inherits orphans.
pub(super) fn children(parent: Pid) -> Vec<Pid> {
    match fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")) {
        Ok(list) => parse_ids(&list).collect(),
        // A kernel can be built without that file.
        Err(_) => all().iter().filter(|p| p.parent == parent).map(|p| p.id).collect(),
    }
}

/// The ids among the words of `text`.
pub(super) fn parse_ids(text: &str) -> impl Iterator<Item = Pid> {
    text.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw)
}

pub(super) fn is_in_our_session(process: Pid) -> bool {
    process.as_raw() > 0 && getsid(Some(process)) == getsid(None)
}

/// Whether it was started with this `NAME=value` in its environment.
pub(super) fn has_variable(process: Pid, variable: &str) -> bool {
    let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes())
}

/// Whether our group has no parent in the session, and so no shell that could continue it.
pub(super) fn are_we_orphaned() -> bool {
    let group = getpgrp();
    let members: Vec<_> = all().into_iter().filter(|p| p.group == group && !p.is_zombie).collect();
    let is_shell = |id| is_in_our_session(id) && members.iter().all(|p| p.id != id);
    !members.is_empty() && !members.iter().any(|p| is_shell(p.parent))
}

impl Process {
    /// Reads `ID (NAME) STATE PARENT GROUP ...`, where the name can be any text.
    fn parse(id: i32, stat: &str) -> Option<Self> {
        let fields = stat.rsplit_once(") ")?.1;
        let mut ids = parse_ids(fields);
        let (parent, group) = (ids.next()?, ids.next()?);
        Some(Self { id: Pid::from_raw(id), parent, group, is_zombie: fields.starts_with('Z') })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_other_fields() {
        let [id, parent, group] = [7, 5, 6].map(Pid::from_raw);
        for (state, is_zombie) in [("S", false), ("Z", true)] {
            let process = Process::parse(7, &format!("7 (a) Z 1 1) {state} 5 6 6 0 -1"));
            assert_eq!(process, Some(Process { id, parent, group, is_zombie }));
        }
    }
}
