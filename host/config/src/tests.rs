use flatrun_kernel::setup::Approval;

use super::*;
use crate::secrets::SecretRef;

const MAPPER: &str = "[[mapper]]\nname = \"a\"\ncomponent = \"a.wasm\"\n";

const FULL: &str = r#"
store = "./data"
durability = "process"
delivery = "interrupt_immediate"

[[mapper]]
name = "agent"
component = "builtin:agent"
topics = ["chat"]
signals = ["spent"]
allow = ["model", "git_*"]
fuel = 7
[mapper.settings]
system = """
Be
brief."""
at = 2020-01-02
more = { z = [0x10, 1e3, -1_000], a = true }

[[mapper]]
name = "audit"
component = "/opt/audit.wasm"

[reducer]
component = "policy.wasm"
sha256 = "ABCDEF0123456789ABCDEF0123456789ABCDEF0123456789ABCDEF0123456789"
allow = ["post"]

[compact]
component = "builtin:summarize"
trigger = 1
keep_rounds = 5

[limits]
fuel = 1_000
memory_mb = 64
lane_depth = 9

[restarts]
need-elicit = "reject"

[model]
provider = "openai"
base_url = "http://127.0.0.1:8080/v1/"
name = "local"
limit = 2

[models.cheap]
provider = "anthropic"
name = "small"
max_tokens = 100
options = { temperature = 0.5 }

[secrets]
github = { file = "token", hosts = ["git.example"] }

[http]
hosts = ["*.example"]
secrets = ["github"]

[shell]
approval = "deny"
env = { CI = "1" }

[executor.timer]
timeout_ms = 5
"#;

fn parse(text: &str) -> Result<Config, ConfigError> {
    Config::parse(text, Path::new("/project"))
}

#[test]
fn one_mapper_is_enough() {
    let config = parse(MAPPER).unwrap();
    assert_eq!(config.store, Path::new("/project/.flatrun"));
    assert_eq!((config.durability, config.delivery), (Durability::Sync, Delivery::Queue));
    let mapper = &config.mappers[0];
    assert_eq!(mapper.component, Source::File("/project/a.wasm".into()));
    assert_eq!((mapper.fuel, mapper.memory_mb, config.lane_depth), (2_000_000_000, 256, 10_000));
    assert_eq!((&mapper.topics, mapper.settings.as_str()), (&None, "{}"));
    let CompactConfig { program, rules } = &config.compact;
    assert_eq!(program.component, Source::Builtin("keep-first"));
    assert_eq!((rules.trigger, rules.keep_turns, rules.keep_rounds), (0.9, 1, 2));
    assert!(config.reducer.is_none() && config.models.is_empty() && config.http.hosts.is_empty());
}

#[test]
fn programs_get_their_own_keys_over_the_limits() {
    let config = parse(FULL).unwrap();
    let [agent, audit] = &config.mappers[..] else { panic!("{config:?}") };
    assert_eq!((&agent.component, agent.fuel, agent.memory_mb), (&Source::Builtin("agent"), 7, 64));
    assert_eq!(agent.topics, Some(vec!["chat".to_owned()]));
    assert_eq!((agent.signals.join(","), agent.allow.join(",")), ("spent".into(), "model,git_*".into()));
    assert_eq!(
        agent.settings.as_str(),
        r#"{"system":"Be\nbrief.","at":"2020-01-02","more":{"z":[16,1000.0,-1000],"a":true}}"#
    );
    assert_eq!((&audit.component, audit.fuel), (&Source::File("/opt/audit.wasm".into()), 1000));
    let reducer = config.reducer.unwrap();
    assert_eq!((reducer.name.as_str(), reducer.allow), ("reducer", vec!["post".to_owned()]));
    assert_eq!(config.reducer_sha256, Some("abcdef0123456789".repeat(4)));
    assert_eq!((config.compact.program.name.as_str(), config.compact.program.fuel), ("compact", 1000));
    let rules = config.compact.rules;
    assert_eq!((rules.trigger, rules.keep_rounds, config.lane_depth), (1.0, 5, 9));
}

#[test]
fn the_host_and_executor_keys_are_read() {
    let config = parse(FULL).unwrap();
    assert_eq!(config.store.to_str(), Some("/project/data"));
    assert_eq!((config.durability, config.delivery), (Durability::Process, Delivery::InterruptImmediate));
    assert_eq!(config.restarts, [(Condition::NeedElicit, Restart::Reject)].into());
    assert_eq!(config.executors["model"], ExecutorConfig { limit: Some(2), ..Default::default() });
    assert_eq!(config.executors["shell"].approval, Some(Approval::Deny));
    assert_eq!(config.executors["timer"].timeout_ms, Some(5));
    assert_eq!(config.shell.env["CI"], "1");
    assert_eq!(config.http.secrets["github"][0].to_string(), "git.example");
    assert_eq!(config.secrets.reference("github"), Some(&SecretRef::File("/project/token".into())));
}

#[test]
fn grace_total_memory_and_the_policy_for_a_fault_are_read() {
    let read = |tables: &str| parse(&format!("{MAPPER}{tables}"));
    let grace = |tables| read(tables).unwrap().serve.grace.as_secs();
    assert_eq!(["", "[serve]\ngrace = '2m'", "[serve]\ngrace = '0s'"].map(grace), [25, 120, 0]);
    assert!(read("[serve]\ngrace = '25'").unwrap_err().cause.contains("such as \"25s\""));
    let total = |tables| read(tables).unwrap().total_memory_mb;
    let tables = ["", "memory_mb = 2000", "[limits]\ntotal_memory_mb = 300", "[limits]\ntotal_memory_mb = 9"];
    assert_eq!(tables.map(total), [1024, 2000, 300, 256]);
    let policy = read("[restarts]\nneed-fix = 'abort-turn'").unwrap().restarts;
    assert_eq!(policy, [(Condition::NeedFix, Restart::AbortTurn)].into());
    assert!(read("[restarts]\nneed-fix = 'retry'").is_err());
}

#[test]
#[cfg(all(feature = "mcp", feature = "plugins"))]
fn c3_a_config_that_could_send_a_secret_to_the_wrong_host_is_refused() {
    let read = |binding: &str, table: &str| {
        parse(&format!("{MAPPER}[secrets]\npay = {{ env = 'KEY'{binding} }}\n{table}\nsecrets = ['pay']"))
    };
    let config = read("", "[http]\nhosts = ['a.example']").unwrap();
    assert_eq!(config.http.secrets["pay"], config.http.hosts);
    for hosts in ["'a.example', 'b.example'", "'*.example', 'a.example'", "'a.example', 'a.example:1'"] {
        let refusal = read("", &format!("[http]\nhosts = [{hosts}]")).unwrap_err();
        assert!(refusal.cause.contains(r#"pay = { env = "…", hosts = ["a.example"] }"#), "{refusal}");
        assert_eq!(refusal.line, Some(5));
    }
    assert!(read("", "[http]\nhosts = ['*']").is_err());
    assert!(read(", hosts = ['https://a.example']", "[shell]").is_err());

    let plugin = "[plugin.p]\ncomponent = 'p.wasm'\nhosts =";
    for (table, beyond) in [
        (format!("{plugin} ['a.example:443', '*.x.b.example']"), None),
        (format!("{plugin} ['a.example']"), Some("a.example")),
        (format!("{plugin} ['x.b.example', '*']"), Some("*")),
        ("[mcp.m]\nurl = 'https://a.example/mcp'".to_owned(), None),
        ("[mcp.m]\nurl = 'https://c.example/?private'".to_owned(), Some("c.example:443")),
        ("[mcp.m]\nurl = 'http://x.b.example'".to_owned(), Some("x.b.example:80")),
    ] {
        let cause = read(", hosts = ['a.example:443', '*.b.example']", &table).err().map(|it| it.cause);
        assert_eq!(cause.as_deref().and_then(|cause| cause.split('"').nth(1)), beyond, "{cause:?}");
    }
}

#[test]
fn only_the_vendors_own_server_gets_its_usual_key() {
    let config = parse(FULL).unwrap();
    let (local, cheap) = (&config.models[""], &config.models["cheap"]);
    assert_eq!((local.base_url.as_deref(), &local.api_key), (Some("http://127.0.0.1:8080/v1"), &None));
    assert_eq!((cheap.provider, cheap.api_key.as_deref()), (Provider::Anthropic, Some("models.cheap")));
    assert_eq!((cheap.context_window, cheap.max_tokens), (200_000, Some(100)));
    assert_eq!(cheap.options.as_str(), r#"{"temperature":0.5}"#);
    assert_eq!(config.secrets.reference("models.cheap"), Some(&SecretRef::Env("ANTHROPIC_API_KEY".into())));
    assert_eq!(config.secrets.reference("model"), None);
}

#[test]
fn the_model_table_may_only_tune_the_executor() {
    let config = parse(&format!("{MAPPER}[model]\napproval = 'ask'")).unwrap();
    assert!(config.models.is_empty());
    assert_eq!(config.executors["model"].approval, Some(Approval::Ask));
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(format!("{:?}", parse(&saved(FULL)).unwrap()), format!("{:?}", parse(FULL).unwrap()));
    let wrong = FULL.replace("keep_rounds", "keep_round");
    assert_eq!(parse(&saved(&wrong)).unwrap_err(), parse(&wrong).unwrap_err());
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (text, line, words) in [
        ("durabilty = 'sync'", 1, "`durabilty` is an unknown key; did you mean `durability`?"),
        ("\ndurability = 'snyc'", 2, "cannot be `snyc`; did you mean `sync`?"),
        ("durability = 'fast'", 1, "expected `sync`, `process`"),
        ("delivery = 'interrupt-immediate'", 1, "did you mean `interrupt_immediate`?"),
        ("store = ''", 1, "must not be empty"),
        ("[postgres]\nlease = '5s'", 1, "needs a `store` that is a database"),
        ("store = { env = 'URL' }\n[postgres]\nlease = '2h'", 3, "must be a time from"),
        ("store = { env = 'URL' }\n[postgres]\nconnections = 0", 3, "from 2 to 256"),
        ("store = '$DATABASE_URL'", 1, "does not expand a variable"),
        ("store = 1", 1, "must be a string (found: integer)"),
        ("store = 'a'\nstore = 'b'", 2, "duplicate key"),
        ("\n\n[limits", 3, "not valid TOML"),
        ("[[mappers]]", 1, "did you mean `mapper`?"),
        ("[limits]\nfuel = 0", 2, "`limits.fuel` must be from 1 to"),
        ("[limits]\nfuel = 2e9", 2, "must be a whole number"),
        ("[limits]\nmemory_mb = 4097", 2, "from 1 to 4096"),
        ("[limits]\nlane_depth = -1", 2, "from 1 to"),
        ("[compact]\ntrigger = 0.0", 2, "above 0"),
        ("[compact]\ntrigger = 90", 2, "at most 1"),
        ("[compact]\ncomponent = 'builtin:summarise'", 2, "did you mean `builtin:summarize`?"),
        ("[compact]\nsettings = { a = nan }", 2, "`compact.settings.a` must be a finite number"),
        ("[reducer]\ncomponent = 'r.wasm'\nsha256 = 'abc'", 3, "64 hex digits"),
        ("[reducer]\ncomponent = 'builtin:agent'", 2, "must be a path"),
        ("\n[reducer]", 2, "`reducer` needs `component`"),
        ("[restarts]\nneed_elicit = 'reject'", 2, "did you mean `need-elicit`?"),
        ("[restarts]\nneed-credential = 'resolved'", 2, "expected `abort`"),
        ("[restarts]\nneed-fuel-pause = 'manual-resume'", 2, "cannot be settled by a policy"),
        ("[[mapper]]\nname = 'a'\ncomponent = 'b.wasm'", 5, "an earlier mapper has"),
        ("[[mapper]]\nname = 'host'", 2, "reserved"),
        ("[[mapper]]\nname = 'a b'", 2, "1 to 64 letters"),
        ("[[mapper]]\nname = 'b'\ncomponent = 'b'\n[[mapper]]\nname = 'c'", 4, "needs `component`"),
        ("[[mapper]]\nname = 'b'\ncomponent = 'b'\nallow = 'shell'", 4, "must be an array"),
        ("[[mapper]]\nname = 'b'\ncomponent = 'b'\ntopics = [\n'x',\n'']", 6, "1 to 256 bytes"),
        ("[model]\nname = 'm'", 1, "needs `provider`"),
        ("[model]\nprovider = 'OpenAI'", 2, "did you mean `openai`?"),
        ("[model]\nprovider = 'openai'", 1, "needs `name`"),
        ("[model]\nprovider = 'script'", 1, "needs `file`"),
        ("[model]\nprovider = 'openai'\nname = 'm'\nfile = 'f'", 4, "does not go with this provider"),
        ("[model]\nprovider = 'openai'\nname = 'm'\nbase_url = 'localhost:80'", 4, "starts with http://"),
        ("[models.a]\nlimit = 1", 2, "belongs in [model]"),
        ("[secrets]\nmodel = { env = 'A' }", 2, "reserved"),
        ("[secrets]\na = { env = 'A', file = 'a' }", 2, "either"),
        ("[secrets]\ngithub = { env = 'A' }\n[shell]\nsecrets = ['githib']", 4, "did you mean `github`?"),
        ("[shell]\nenv = { 'A=B' = 'c' }", 2, "not a name"),
        ("[shell]\nlimit = 0", 2, "from 1 to"),
        ("[http]\nhosts = ['https://a.example']", 2, "no scheme"),
        ("[executor.shell]", 1, "a table of its own: [shell]"),
        ("[executor.echo]\ntimeout = 1", 2, "did you mean `timeout_ms`?"),
    ] {
        let message = parse(&format!("{text}\n{MAPPER}")).unwrap_err().to_string();
        let place = format!("/project/flatrun.toml, line {line}: ");
        assert!(message.starts_with(&place) && message.contains(words), "{text}\ngave: {message}");
    }
    assert!(parse("").unwrap_err().cause.contains("at least one [[mapper]]"));
    assert!(parse("[mapper]").unwrap_err().cause.contains("two pairs of brackets"));
}

#[test]
fn c3_no_error_repeats_a_pasted_secret() {
    let model = "[model]\nprovider = 'openai'\nname = 'm'\n";
    for text in [
        format!("{model}api_key = 'sk-t0psecret'"),
        format!("{model}api_key = sk-t0psecret"),
        format!("{model}api_key = 'sk-t0psecret"),
        format!("{model}api_key = {{ env = 'sk-t0psecret' }}"),
        format!("{model}apikey = 'sk-t0psecret'"),
        format!("{model}base_url = 'https://me:t0psecret@a.example'"),
        format!("{model}max_tokens = 'sk-t0psecret'"),
        "store = 'mysql://me:t0psecret@db.example/x'".to_owned(),
        "store = 'host=db.example password=t0psecret'".to_owned(),
        "[secrets]\na = 'sk-t0psecret'".to_owned(),
        "[http]\nsecrets = ['sk-t0psecret']".to_owned(),
    ] {
        let error = parse(&format!("{text}\n{MAPPER}")).unwrap_err();
        assert!(error.line.is_some() && !format!("{error} {error:?}").contains("t0psecret"), "{error}");
    }
}

#[test]
fn deep_settings_are_refused_and_do_not_overflow_the_stack() {
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert!(parse(&format!("{MAPPER}settings = {{ a = {nested} }}")).is_err());
    assert!(parse(&format!("{MAPPER}settings{} = 1", ".a".repeat(100_000))).is_err());
}

#[test]
fn the_search_goes_upward_unless_a_file_is_named() {
    let top = tempfile::tempdir().unwrap();
    let (file, below) = (top.path().join(FILE_NAME), top.path().join("a/b"));
    fs::create_dir_all(&below).unwrap();
    fs::write(&file, MAPPER).unwrap();
    fs::write(below.join("other.toml"), b"\xff\xfes\0").unwrap();
    assert_eq!(locate(None, &below).unwrap(), file);
    assert_eq!(Config::read(&file).unwrap().dir, top.path());
    let other = locate(Some(Path::new("other.toml")), &below).unwrap();
    assert!(Config::read(&other).unwrap_err().cause.contains("UTF-8"));
    assert!(locate(Some(Path::new("gone.toml")), &below).unwrap_err().to_string().starts_with("gone.toml: "));
    assert!(locate(Some(&below), &below).unwrap_err().cause.contains("folder"));
}

#[cfg(all(feature = "mcp", feature = "plugins"))]
#[test]
fn a_wrong_plugin_or_server_is_refused_with_its_cause() {
    let plugin = "[plugin.a]\ncomponent = 'a.wasm'";
    for (tables, cause) in [
        ("[plugin.a]", "needs `component`"),
        ("[plugin.shell]", "reserved"),
        ("[plugin.shell_jobs]", "reserved"),
        ("[mcp.mcp_a]", "reserved"),
        ("[mcp.'a b']", "needs a name of"),
        ("[plugin.a]\n[mcp.a_b]", "taken for those of `a`"),
        ("[plugin.a]\ncomponent = 'builtin:agent'", "builtin:files"),
        (&format!("{plugin}\nread = {{ '/a' = '.' }}\nwrite = {{ '/a/' = '.' }}"), "granted twice"),
        (&format!("{plugin}\nread = {{ '/a' = 'b/{{cwd}}' }}"), "first part"),
        (&format!("{plugin}\nenv = {{ KEY = {{ env = 'KEY' }} }}"), "`plugin.a.secrets`"),
        (&format!("{plugin}\nregeneratable = 'yes'"), "true or false"),
        (&format!("{plugin}\nargs = [{{ prefix = '-n' }}]"), "needs `input`"),
        (&format!("{plugin}\nargs = [{{ input = 'a', optinal = true }}]"), "did you mean `optional`?"),
        (&format!("{plugin}\nargs = [{{ input = 'a', flag = '-a', many = true }}]"), "not go with `flag`"),
        (&format!("{plugin}\nargs = [{{ input = 'pth' }}]\nschema.properties.path = {{}}"), "mean `path`?"),
        ("[mcp.a]", "either `command` or `url`"),
        ("[mcp.a]\ncommand = []", "must hold a program"),
        ("[mcp.a]\nurl = 'ftp://a.example'", "http or https"),
        ("[mcp.a]\ncommand = ['a']\nheaders = {}", "goes with `url`"),
    ] {
        let text = format!("[[mapper]]\nname = 'm'\ncomponent = 'm.wasm'\n{tables}");
        let error = Config::parse(&text, Path::new("/project")).unwrap_err();
        assert!(error.cause.contains(cause), "{tables}: {error}");
    }
}

#[test]
#[cfg(feature = "postgres")]
fn the_store_is_found_in_a_file_with_a_mistake() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join(FILE_NAME);
    for (text, folder, is_shared) in [
        ("oops", ".flatrun", false),
        ("store = 'data'\r\noops\r\n[[mapper]]\r\nstore = 'no'", "data", false),
        (
            "store = { env = 'URL' }\n[postgres]\nlease = 0\nfolder = 'here'\n[build]\nfolder = 'no'",
            "here",
            true,
        ),
    ] {
        fs::write(&file, text).unwrap();
        let config = Config::store_despite_mistakes(&file).unwrap();
        assert_eq!((config.store, config.database.is_some()), (dir.path().join(folder), is_shared));
    }
}
