//! Schedules under a real host and in `flatrun test`. The kernel's tests have time zones and each setting.

use super::*;

fn ticking(more: &str) -> Project {
    Project::puppet(&format!(
        "[schedule.tick]\ncron = '* * * * * *'\nsession = 's'\nbody.do = [{{ incr = 'n' }}]\n{more}"
    ))
}

#[test]
fn every_firing_happens_once_through_kills_and_a_move_to_another_store() {
    let (mut project, mut seen) = (ticking("missed = 'all'"), 0);
    for round in 0..3 {
        let (host, _) = project.serve(&[]);
        seen =
            until("more firings", || Some(firings(&Client::local(&project)).len()).filter(|now| *now > seen));
        drop(host);
        std::thread::sleep(std::time::Duration::from_millis(1200));
        if round == 1 {
            let export = project.run_plain(&["export"]).exits(0).stdout;
            project = ticking("missed = 'all'");
            project.import(export).exits(0);
        }
    }
    let (project, _host) = project.served();
    wait_until("the missed firings", || firings(&Client::local(&project)).len() > seen + 1);
    assert_every_second(&firings(&Client::local(&project)));
}

#[test]
fn by_default_one_firing_waits_behind_an_open_run_and_the_list_says_what_was_skipped() {
    let project = ticking("");
    project.reconfigure(
        "{ incr = 'n' }",
        "{ spawn = { work = [{ executor = 'timer', input.ms = 3600000 }], join = 'all' } }",
    );
    let (project, host) = project.served();
    let skipped = until("a skip", || project.run(&["schedules"]).line().get("last_skipped").cloned());
    assert_eq!(skipped["reason"], "an earlier firing was waiting for its turn");
    assert_eq!(
        (firings(&Client::local(&project)).len(), &project.status("s")["pending"][0]["sender"]),
        (2, &json!("schedule:tick"))
    );
    assert_says(&host.stderr(), &["the schedule `tick` has skipped a firing"]);
}

#[test]
fn the_next_firings_are_shown_in_their_zone_and_a_command_fires_none() {
    let project =
        Project::puppet("[schedule.renew]\ncron = '0 0 1 * *'\nzone = 'Europe/Berlin'\nsession = 's'");
    let next = project.run(&["schedules"]).exits(0).line()["next"].take();
    let locals = Vec::from_iter(next.as_array().unwrap().iter().map(|it| it["local"].as_str().unwrap()));
    assert!(locals.len() == 5 && locals.iter().all(|it| it[7..].starts_with("-01T00:00:00+0")), "{locals:?}");
    assert_says(&project.run_plain(&["schedules"]).stdout, &["renew: 0 0 1 * * in Europe/Berlin", locals[4]]);
    assert_eq!(project.run(&["sessions"]).exits(0).stdout, "");
}

#[test]
fn a_case_runs_a_year_of_a_schedule_in_virtual_time() {
    let project = ticking("zone = 'Europe/Berlin'");
    project.reconfigure("* * * * * *", "30 2 * * *");
    std::fs::create_dir(project.path("cases")).unwrap();
    project.write("cases/year.toml", "session = 's'\n[[step]]\nwait_ms = 31_536_000_000\nexpect.kv.n = 365");
    project.run(&["test"]).exits(0);
}
