//! Randomness from the system, for ids, salts and tokens.

pub fn number() -> u64 {
    getrandom::u64().expect("the system gives random bytes")
}

/// 128 bits, in hex.
pub fn id() -> String {
    format!("{:016x}{:016x}", number(), number())
}

pub fn key() -> [u8; 32] {
    let mut key = [0; 32];
    getrandom::fill(&mut key).expect("the system gives random bytes");
    key
}
