//! A plugin. Each of its tools is an executor that programs and models can use.

use serde_json::json;

// `flatrun build` writes the world there.
wit_bindgen::generate!({ path: "build/wit/plugin", world: "plugin" });

#[derive(serde::Deserialize)]
struct Count {
    text: String,
}

struct Plugin;

impl Guest for Plugin {
    fn tools() -> Vec<Tool> {
        let parameters = json!({
            "type": "object",
            "properties": { "text": { "type": "string" } },
            "required": ["text"],
        });
        vec![Tool {
            name: "count".into(),
            description: "Counts the words of a text.".into(),
            parameters: parameters.to_string(),
            regeneratable: true,
            extra: "{}".into(),
        }]
    }

    fn call(request: Request) -> Result<Output, Failure> {
        let invalid = |error: serde_json::Error| Failure::InvalidInput(error.to_string());
        let Count { text } = serde_json::from_str(&request.input).map_err(invalid)?;
        let value = json!({ "words": text.split_whitespace().count() }).to_string();
        let attachments = Vec::new();
        Ok(Output { value, attachments })
    }
}

export!(Plugin);
