//! A file for each command, or for each family of them.

pub(super) mod answer;
pub(super) mod check;
pub(super) mod controls;
pub(super) mod filtered;
pub(super) mod grants;
pub(super) mod init;
pub(super) mod log;
pub(super) mod notices;
pub(super) mod programs;
pub(super) mod reads;
pub(super) mod schedules;
pub(super) mod send;
pub(super) mod serve;
pub(super) mod sessions;
pub(super) mod token;
pub(super) mod undo;
pub(super) mod usage;
pub(super) mod workers;
