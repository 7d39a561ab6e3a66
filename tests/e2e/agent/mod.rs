//! The agent, its models and its folds.
