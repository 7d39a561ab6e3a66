//! Replay, fork, retry, and moving, removing and checking what is stored.
