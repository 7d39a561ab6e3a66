//! Stands in for the sandbox on systems other than Linux, where there is none.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use flatrun_config::{GrantPath, SandboxConfig};

use super::NewProtectedPaths;
use super::environment::Variables;
use super::marker::Marker;
use super::processes::ProcessIdentity;
use super::scratch::Scratch;
use super::subreaper::Confine;
use crate::backend::AttemptContext;
use crate::off_limits::OffLimits;

pub enum Sandbox {}
pub(super) enum CommandRun {}

impl Sandbox {
    pub fn new(_: SandboxConfig, _: OffLimits, _: Vec<GrantPath>) -> Result<Self, String> {
        Err("it needs Linux".to_owned())
    }

    pub(super) async fn begin(
        self: Arc<Self>,
        _: &Marker,
        _: &AttemptContext,
        _: &Path,
        _: bool,
    ) -> Result<CommandRun, String> {
        match *self {}
    }
}

impl CommandRun {
    pub fn confinement(&mut self, _: &mut Variables, _: &BTreeMap<String, String>) -> Option<Confine> {
        match *self {}
    }

    pub fn explain(&self, _: &std::io::Error) -> String {
        match *self {}
    }

    pub async fn finish(self, _: Option<ProcessIdentity>) -> NewProtectedPaths {
        match self {}
    }
}

pub(super) async fn clean_up(_: Scratch) {}
