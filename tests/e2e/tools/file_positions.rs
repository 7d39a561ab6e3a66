//! A Python plugin's position in a file, which its C library keeps, since WASI 0.2 has none.

use super::*;

#[test]
fn a_python_plugin_reads_and_writes_at_the_positions_that_posix_gives() {
    let project = Project::puppet("[plugin.py]\ncomponent = 'main.py'\nwrite = { '/data' = 'data' }");
    project.write("main.py", include_str!("../../guests/file_positions.py"));
    fs::create_dir(project.path("data")).unwrap();
    let read = json!({
        "appended": [0, "hello"],
        "reopened": ["hello", "hello again"],
        "unbuffered_append": ["he", "", "12"],
        "unbuffered_update": ["ab", "d", "abXdYf"],
    });
    assert_eq!(seal(&project, "s", "py_positions", json!({ "folder": "/data" })), json!({ "ok": read }));
}
