//! A bad deploy, on PostgreSQL.

use super::*;
use crate::programs::bad_deploys::survive_a_bad_deploy_and_a_kill;

#[test]
fn r6_two_hundred_sessions_finish_after_a_bad_deploy_a_kill_and_a_roll_back() {
    let cluster = Cluster::new("10s");
    let (store, lease) = (cluster.store(), cluster.lease);
    survive_a_bad_deploy_and_a_kill(&format!("store = {store}\n[postgres]\nlease = '{lease}'\n"));
}
