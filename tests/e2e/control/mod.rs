//! Stops, steers, questions, the executors that touch the world, and the API.
