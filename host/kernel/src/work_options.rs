//! A work's `extra`: its retry policy, and the queue that it joins.

use serde_json::{Map, Value};

use crate::names::check_name;
use crate::program::Work;
use crate::queues::{InQueue, TOP_PRIORITY};
use crate::retry_policy::RetryPolicy;

#[derive(Default)]
pub(crate) struct WorkOptions {
    /// How often it may be tried again.
    pub retries: u32,
    pub retry: Option<Box<RetryPolicy>>,
    pub queue: Option<Box<InQueue>>,
}

impl Work {
    pub(crate) fn options(&self) -> Result<WorkOptions, String> {
        let plain = WorkOptions { retries: self.retries, ..WorkOptions::default() };
        let Some(extra) = &self.extra else { return Ok(plain) };
        let mut given: Map<_, _> = extra.read().map_err(|_| "`extra` must be an object")?;
        let [retry, queue, key, priority] =
            ["retry", "queue", "key", "priority"].map(|name| given.remove(name).filter(|it| !it.is_null()));
        if let Some(key) = given.keys().next() {
            return Err(format!("this host knows no work option `{key}`"));
        }
        let queue = in_queue(queue, key, priority)?.map(Box::new);
        let Some(retry) = retry else { return Ok(WorkOptions { queue, ..plain }) };
        let (retries, policy) =
            RetryPolicy::read(retry, self).map_err(|why| format!("bad `retry`: {why}"))?;
        Ok(WorkOptions { retries, retry: Some(Box::new(policy)), queue })
    }
}

fn in_queue(
    name: Option<Value>,
    key: Option<Value>,
    priority: Option<Value>,
) -> Result<Option<InQueue>, String> {
    let name = match name {
        Some(Value::String(name)) => check_name("a queue's name", &name).map(|()| name)?,
        Some(_) => return Err("`queue` must be the name of a queue".to_owned()),
        None if key.is_none() && priority.is_none() => return Ok(None),
        None => return Err("`key` and `priority` need a `queue`".to_owned()),
    };
    let key = match key {
        Some(Value::String(key)) => check_name("a queue's `key`", &key).map(|()| key)?,
        Some(Value::Number(number)) => number.to_string(),
        Some(_) => return Err("a queue's `key` must be a string or a number".to_owned()),
        None => String::new(),
    };
    let is_priority = |number: &f64| number.fract() == 0.0 && number.abs() <= TOP_PRIORITY.into();
    let priority = priority.map_or(Some(0.0), |given| given.as_f64()).filter(is_priority);
    let wrong = || format!("`priority` must be a whole number from -{TOP_PRIORITY} to {TOP_PRIORITY}");
    Ok(Some(InQueue { name, key, priority: priority.ok_or_else(wrong)? as i8 }))
}
