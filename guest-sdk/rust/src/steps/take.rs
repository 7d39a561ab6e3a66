//! How a join becomes the type that a step takes.
//!
//! The `How` parameters keep apart implementations that would overlap, and the compiler infers them.

use serde::de::DeserializeOwned;

use super::{List, One, Pair, Quorum, Race};
use crate::{Error, Failed, Item, Seal, Sealed, Seals, Winner};

/// Why a step is not called.
pub enum NotTaken {
    Failed(Failed),
    Fault(Error),
    /// `each` joins once even if it has no items, and then there is nothing to call the step with.
    NoItems,
}

type Taken<T> = Result<T, NotTaken>;

/// What one seal can become: its result `T`, or `Result<T, Failed>`.
#[diagnostic::on_unimplemented(
    message = "a step cannot take `{Self}` as a result",
    note = "a result is a type that implements `Deserialize`, or `Result<T, Failed>`"
)]
pub trait FromSeal<How>: Sized {
    /// The type of the work's result.
    type Value;

    #[doc(hidden)]
    fn from_seal(sealed: &Sealed, remaining: usize) -> Taken<Self>;
}

impl<T: DeserializeOwned> FromSeal<()> for T {
    type Value = T;

    fn from_seal(Sealed { index, seal }: &Sealed, remaining: usize) -> Taken<Self> {
        match seal {
            Seal::Ok(value) => {
                value.parse().map_err(|why| misfit(format!("cannot read the work's result: {why}")))
            }
            seal => Err(NotTaken::Failed(Failed::new(seal, *index as usize, remaining))),
        }
    }
}

impl<T: DeserializeOwned> FromSeal<Failed> for Result<T, Failed> {
    type Value = T;

    fn from_seal(sealed: &Sealed, remaining: usize) -> Taken<Self> {
        match T::from_seal(sealed, remaining) {
            Err(NotTaken::Failed(failed)) => Ok(Err(failed)),
            other => other.map(Ok),
        }
    }
}

/// A step's `Vec`, array or pair that holds the results of several items.
pub struct Several<T>(pub T);

/// What a join can become.
#[diagnostic::on_unimplemented(
    message = "a step cannot take `{Self}` as its result",
    note = "a step takes `T`, `Vec<T>`, `[T; N]`, `(A, B)`, `Item<T>`, `Winner<A, B>` or `Seals`, where each \
            result implements `Deserialize` or is a `Result<T, Failed>`"
)]
pub trait Takes<How>: Sized {
    /// What the work must give.
    type Shape;

    #[doc(hidden)]
    fn take(seals: Seals) -> Taken<Self>;
}

impl<T: FromSeal<How>, How> Takes<One<How>> for T {
    type Shape = One<T::Value>;

    fn take(Seals { items, remaining }: Seals) -> Taken<Self> {
        T::from_seal(&winner(items)?, remaining)
    }
}

impl<T: FromSeal<How>, How> Takes<Item<How>> for Item<T> {
    type Shape = One<T::Value>;

    fn take(Seals { items, remaining }: Seals) -> Taken<Self> {
        let sealed = winner(items)?;
        Ok(Item { index: sealed.index as usize, remaining, value: T::from_seal(&sealed, remaining)? })
    }
}

impl<T: FromSeal<How>, How> Takes<List<How>> for Several<Vec<T>> {
    type Shape = List<T::Value>;

    fn take(Seals { items, remaining }: Seals) -> Taken<Self> {
        let mut results = Vec::with_capacity(items.len());
        for sealed in &items {
            results.push(T::from_seal(sealed, remaining)?);
        }
        Ok(Several(results))
    }
}

impl<T: DeserializeOwned, const N: usize> Takes<Quorum<(), N>> for Several<[T; N]> {
    type Shape = Quorum<T, N>;

    fn take(Seals { items, remaining }: Seals) -> Taken<Self> {
        let (mut used, others): (Vec<_>, Vec<_>) = items.into_iter().partition(is_ok);
        if used.len() < N {
            used = Vec::from_iter(cause(others));
        }
        let results: Vec<T> = used.iter().map(|it| T::from_seal(it, remaining)).collect::<Taken<_>>()?;
        let misfit = |_| misfit(format!("the step takes {N} results, and the join has another number"));
        results.try_into().map(Several).map_err(misfit)
    }
}

impl<A: FromSeal<HowA>, B: FromSeal<HowB>, HowA, HowB> Takes<Pair<HowA, HowB>> for Several<(A, B)> {
    type Shape = Pair<A::Value, B::Value>;

    fn take(Seals { items, remaining }: Seals) -> Taken<Self> {
        let [a, b] = two(items)?;
        Ok(Several((A::from_seal(&a, remaining)?, B::from_seal(&b, remaining)?)))
    }
}

impl<A: DeserializeOwned, B: DeserializeOwned> Takes<Race<(), ()>> for Winner<A, B> {
    type Shape = Race<A, B>;

    fn take(Seals { items, remaining }: Seals) -> Taken<Self> {
        // There may be one item, from code that did not yet race it with a second.
        let sealed = winner(items)?;
        match sealed.index {
            0 => A::from_seal(&sealed, remaining).map(Winner::First),
            1 => B::from_seal(&sealed, remaining).map(Winner::Second),
            index => Err(misfit(format!("the step follows two items, and the join has one at {index}"))),
        }
    }
}

impl Takes<Seals> for Seals {
    type Shape = Seals;

    fn take(seals: Seals) -> Taken<Self> {
        Ok(seals)
    }
}

/// The item that is ok, or else the cause. Only other code can have spawned a batch with more results.
fn winner(items: Vec<Sealed>) -> Taken<Sealed> {
    match items.iter().filter(|sealed| is_ok(sealed)).count() {
        0 => cause(items).ok_or(NotTaken::NoItems),
        1 => items.into_iter().find(is_ok).ok_or(NotTaken::NoItems),
        results => Err(misfit(format!("the step takes one result, and the join has {results}"))),
    }
}

/// Once too few items can succeed, the host cancels the rest. Those are not why the batch failed.
fn cause(not_ok: Vec<Sealed>) -> Option<Sealed> {
    not_ok.into_iter().min_by_key(|sealed| matches!(sealed.seal, Seal::Cancelled(_)))
}

fn is_ok(sealed: &Sealed) -> bool {
    matches!(sealed.seal, Seal::Ok(_))
}

fn two(items: Vec<Sealed>) -> Taken<[Sealed; 2]> {
    let count = items.len();
    items.try_into().map_err(|_| misfit(format!("the step follows two items, and the join has {count}")))
}

fn misfit(why: String) -> NotTaken {
    NotTaken::Fault(Error::fault(why))
}
