//! An embedded host with a config in code and a model of its own, as other processes reach it.

use flatrun::config::{Config, Mapper, Model};
use flatrun::http::Server;
use flatrun::records::{Cell, Seal, Typed};
use flatrun::{
    Error, Executor, ExecutorOptions, Failure, Host, Message, ModelAnswer, ModelProvider, ModelRequest, Work,
};

use super::*;

/// Lists a customer's orders.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Query {
    /// Which of them.
    state: State,
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
enum State {
    Open,
}

struct Orders;

impl Executor for Orders {
    type Input = Query;
    type Output = String;

    async fn run(&self, query: Query, work: &Work) -> Result<String, Failure> {
        Ok(format!("{:?} orders of {}", query.state, work.sender()))
    }

    fn options(&self) -> ExecutorOptions {
        ExecutorOptions::default().tool_for::<Query>()
    }
}

/// It is busy at its first call.
#[derive(Default)]
struct Clerk(std::sync::atomic::AtomicBool);

impl ModelProvider for Clerk {
    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelAnswer, Failure> {
        if !self.0.swap(true, std::sync::atomic::Ordering::Relaxed) {
            return Err(Failure::new("busy", "try again"));
        }
        let tool = request.tools().iter().find(|tool| tool.name == "orders").unwrap();
        let state = json!({ "description": "Which of them.", "type": "string", "enum": ["Open"] });
        let schema = json!({ "type": "object", "properties": { "state": state }, "required": ["state"] });
        assert_eq!(
            (&*tool.description, tool.parameters.read::<Value>()?),
            ("Lists a customer's orders.", schema)
        );
        assert_eq!(request.system(), Some("Be \"brief\".\r\n"));
        let Some(Cell::ToolResult(found)) = request.cells().last() else {
            return Ok(ModelAnswer::new("").call("", "orders", json!({ "state": "Open" })).usage(10, 1));
        };
        request.show(&found.content.text);
        Ok(ModelAnswer::new(&found.content.text).usage(20, 2))
    }
}

fn config(project: &Project) -> Config {
    let agent = Mapper::agent("agent").allow(["orders"]).setting("system", "Be \"brief\".\r\n");
    Config::new(project.path("")).model(Model::custom("clerk")).mapper(agent)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_and_a_scoped_token_reach_an_embedded_host() {
    let project = Project::puppet("");
    project.tell("warm", json!([])).exits(0);
    project.link_cache();
    let builder = Host::builder().with_config(config(&project)).executor("orders", Orders);
    let host = builder.model_provider("clerk", Clerk::default()).open().await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api = Client::Tcp {
        address: listener.local_addr().unwrap().to_string(),
        token: Some("the host's own".into()),
    };
    let mut server = Server::start(host.clone()).unwrap();
    server.listen(listener, "the host's own").unwrap();

    tokio::task::block_in_place(|| {
        let made = project.run(&[
            "--store",
            ".flatrun",
            "token",
            "--as",
            "ada",
            "--session",
            "s",
            "--can",
            "send,read",
        ]);
        let ada = api.with_token(made.exits(0).line()["token"].as_str().unwrap());
        assert_eq!(ada.send("s", &json!({ "body": "hi", "wait": true })).1["reply"], "Open orders of ada");
        let status = project.run(&["status", "s", "--store", ".flatrun"]).exits(0).line();
        assert_eq!(status["usage_by_model"]["clerk"]["input_tokens"], 30);
        assert_says(&api.text("/"), &["<title>"]);
    });
    let session = host.session("s");
    let records = session.log(0).await.unwrap().into_iter().map(|record| record.typed().unwrap());
    let seals = records.filter_map(|record| match record {
        Typed::WorkSealed { executor, seal, .. } if executor == "orders" => Some(seal),
        _ => None,
    });
    assert_eq!(Vec::from_iter(seals), [Seal::Ok("Open orders of ada".into())]);
    assert!(matches!(
        &session.cells().await.unwrap()[..],
        [Cell::User(_), Cell::Assistant(_), Cell::ToolResult(_), Cell::Assistant(_)]
    ));
    server.close().await.unwrap();
    assert_says(
        &project.run(&["--store", ".flatrun", "sessions"]).exits(1).stderr,
        &["no host serves the store"],
    );
}

#[tokio::test]
async fn a_host_that_lacks_the_provider_waits_and_a_wrong_key_is_named() {
    let project = Project::puppet("");
    project.tell("warm", json!([])).exits(0);
    project.link_cache();
    let builder = Host::builder().with_config(config(&project)).executor("orders", Orders);
    let host = builder.clone().open().await.unwrap();
    assert_says(
        &host.session("s").send(Message::new("hi")).await.unwrap().reason.unwrap(),
        &["no model provider `clerk`"],
    );
    host.close().await.unwrap();
    let host = builder.model_provider("clerk", Clerk::default()).open().await.unwrap();
    assert_eq!(host.session("s").turn(1).await.unwrap().reply, Some("Open orders of library".into()));
    host.close().await.unwrap();

    let wrong =
        [("serve.grase", "`serve.grase`"), ("model.name.first", "`model.name.first` is not in a table")];
    for (key, words) in wrong {
        let Err(Error::Config(why)) = Host::builder().with_config(config(&project).set(key, 1)).open().await
        else {
            panic!()
        };
        assert!(why.contains(words) && !why.contains("line"), "{why}");
    }
}
