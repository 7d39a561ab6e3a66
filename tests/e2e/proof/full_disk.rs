//! A small file system of the test's own, which really fills.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::process::Child;

use super::*;

const KIB: u64 = 1024;

/// A tmpfs in a namespace, which needs no root. It lasts while the stdin of `mounter` is open.
struct Disk {
    mounter: Child,
    path: PathBuf,
}

impl Disk {
    fn mount(at: &Path) -> Self {
        let mut mounter = Command::new("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c"])
            .arg("mount -t tmpfs -o size=32m tmpfs \"$0\" && echo && exec cat")
            .arg(at)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("this test needs `unshare`, from util-linux");
        let mounted = mounter.stdout.as_mut().unwrap().read_exact(&mut [0]);
        let disk = Self { path: format!("/proc/{}/root{}", mounter.id(), at.display()).into(), mounter };
        mounted.expect("this test needs user namespaces: `unshare --map-root-user --mount true` must work");
        disk
    }

    fn leave_only(&self, room: u64) {
        let mut ballast = File::create(self.path.join("ballast")).unwrap();
        let full = std::io::copy(&mut std::io::repeat(1), &mut ballast).unwrap_err();
        assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
        ballast.set_len(ballast.metadata().unwrap().len() - room).unwrap();
    }

    fn make_room(&self) {
        fs::remove_file(self.path.join("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _reaped = self.mounter.wait();
    }
}

fn on_a_small_disk() -> (Project, Disk) {
    let project = Project::empty();
    fs::create_dir(project.path("disk")).unwrap();
    let disk = Disk::mount(&project.path("disk"));
    let store = disk.path.join("store");
    project
        .configure(&format!("store = {store:?}\n[[mapper]]\nname = 'p'\ncomponent = '$GUESTS/puppet.wasm'"));
    (project, disk)
}

#[track_caller]
fn assert_blames_the_disk(stderr: &str) {
    assert!(stderr.contains("No space left on device") || stderr.contains("disk may be full"), "{stderr}");
}

#[test]
fn a_host_that_fills_the_disk_says_so_and_the_next_goes_on_once_there_is_room() {
    let (project, disk) = on_a_small_disk();
    let (store, mut sent) = (disk.path.join("store"), 0);
    let large = noise(1, 100_000);
    // An id always has the same body, since a write that failed may have landed.
    let message = |id: u64| {
        let noise = noise(id, 20_000);
        json!({ "id": id.to_string(), "body": { "do": [{ "incr": "n" }], "noise": noise } })
    };
    for room in [0, 60 * KIB, 900 * KIB] {
        let (host, _) = project.serve(&[]);
        disk.leave_only(room);
        while try_send(&store, "s", &message(sent)) {
            sent += 1;
        }
        assert_blames_the_disk(&host.wait().exits(1).stderr);

        // While it is still full, an attempt is refused and does no harm.
        disk.leave_only(0);
        assert_blames_the_disk(&project.run(&["send", "other", &large]).exits(1).stderr);

        disk.make_room();
        verify(&project);
        assert!(project.records("s", "message-admitted").len() as u64 >= sent);
        let (id, body) = (sent.to_string(), message(sent)["body"].to_string());
        project.run(&["send", "s", "--id", &id, "--data", &body]).exits(0);
        sent += 1;
        assert_eq!(counter(&project, "s", "n"), sent);
    }
    assert!(sent > 20);
}

#[test]
fn a_store_that_could_not_be_made_for_want_of_room_is_made_once_there_is_some() {
    let (project, disk) = on_a_small_disk();
    for room in (0..64 * KIB).step_by(8 * KIB as usize) {
        disk.leave_only(room);
        assert_blames_the_disk(&project.tell("s", json!([])).exits(1).stderr);
        disk.make_room();
        project.tell("s", json!([])).exits(0);
        fs::remove_dir_all(disk.path.join("store")).unwrap();
    }
}
