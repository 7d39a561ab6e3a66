//! The schema's version, and the steps that bring it up to date.

use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, GenericClient};

use super::error::DbError;

/// Step `n` turns format `n - 1` into format `n`. A step that has been released never changes.
pub(super) const STEPS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];
/// The format that this build writes, and the newest that it reads.
pub(super) const FORMAT: i32 = STEPS.len() as i32;

/// Applies the missing steps in one transaction, one host at a time. A schema that is refused is left
/// untouched.
pub(super) async fn migrate(client: &mut Client, steps: &[&str]) -> Result<(), DbError> {
    if format(client, steps.len()).await? == steps.len() {
        return Ok(());
    }
    // A step locks whole tables, and so may deadlock with a statement of an older host.
    while !try_steps(client, steps).await? {}
    Ok(())
}

/// Returns false if the transaction was rolled back to end a deadlock.
async fn try_steps(client: &mut Client, steps: &[&str]) -> Result<bool, DbError> {
    let transaction = client.transaction().await?;
    // A host that freezes here must not keep the others from starting.
    let lock = "SET LOCAL idle_in_transaction_session_timeout = '5s';
        SELECT pg_advisory_xact_lock(1718378868, 0)";
    transaction.batch_execute(lock).await?;
    let found = format(&transaction, steps.len()).await?;
    // `IF NOT EXISTS` would need the right to make schemas, even where this one was made for us.
    if transaction.query_opt("SELECT FROM pg_namespace WHERE nspname = 'flatrun'", &[]).await?.is_none() {
        transaction.batch_execute("CREATE SCHEMA flatrun").await?;
    }
    for step in &steps[found..] {
        match transaction.batch_execute(step).await {
            Err(error) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => return Ok(false),
            done => done?,
        }
        transaction.batch_execute("UPDATE flatrun.meta SET format = format + 1").await?;
    }
    transaction.commit().await?;
    Ok(true)
}

async fn format(client: &impl GenericClient, newest: usize) -> Result<usize, DbError> {
    let survey = "SELECT current_setting('server_encoding'),
        EXISTS (SELECT FROM pg_tables WHERE schemaname = 'flatrun'),
        EXISTS (SELECT FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
            JOIN pg_namespace ON pg_namespace.oid = relnamespace
            WHERE nspname = 'flatrun' AND relname = 'meta' AND attname = 'format')";
    let survey = client.query_one(survey, &[]).await?;
    let not_ours =
        || DbError::Refused("its schema `flatrun` holds tables that are not a flatrun store".into());
    match (survey.try_get(0)?, survey.try_get(1)?, survey.try_get(2)?) {
        ("UTF8", false, _) => return Ok(0),
        ("UTF8", true, false) => return Err(not_ours()),
        ("UTF8", true, true) => {}
        (other, ..) => return Err(DbError::Refused(format!("its encoding is {other}, and must be UTF8"))),
    }
    let row = client.query_opt("SELECT format FROM flatrun.meta", &[]).await?;
    match row.and_then(|row| usize::try_from(row.try_get::<_, i32>(0).ok()?).ok()) {
        None | Some(0) => Err(not_ours()),
        Some(format) if format > newest => Err(DbError::Refused(format!(
            "the store has format {format}, and this flatrun reads up to {newest}; use a newer flatrun"
        ))),
        Some(format) => Ok(format),
    }
}
