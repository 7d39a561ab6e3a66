//! Tokens and their cost.

use super::*;

#[tokio::test]
async fn the_seal_names_the_model_and_has_no_cost_without_a_price() {
    for format in FORMATS {
        let seal = ok(given(format, Answer::text("Hi.")).await);
        assert_eq!((&seal["model"], seal.get("cost_usd")), (&json!("test-model"), None));
    }
}
