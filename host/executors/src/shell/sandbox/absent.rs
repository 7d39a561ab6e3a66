//! The sandbox's place on a system other than Linux, where there is none.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use flatrun_config::{GrantPath, SandboxConfig};

use super::Findings;
use super::environment::Variables;
use super::keeper::Confine;
use super::marker::Marker;
use super::processes::Identity;
use super::scratch::Scratch;
use crate::backend::AttemptContext;
use crate::off_limits::OffLimits;

pub enum Sandbox {}
pub(super) enum Visit {}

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
    ) -> Result<Visit, String> {
        match *self {}
    }
}

impl Visit {
    pub fn confinement(&mut self, _: &mut Variables, _: &BTreeMap<String, String>) -> Option<Confine> {
        match *self {}
    }

    pub fn explain(&self, _: &std::io::Error) -> String {
        match *self {}
    }

    pub async fn finish(self, _: Option<Identity>) -> Findings {
        match self {}
    }
}

pub(super) async fn clear_up(_: Scratch) {}
