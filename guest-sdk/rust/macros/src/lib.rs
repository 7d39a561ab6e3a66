//! The attributes that `flatrun-guest` exports and documents.
//!
//! Each keeps its function as it is written, and adds a struct of the same name. Types and functions have
//! separate namespaces, so one `use` imports both.

mod function;
mod handler;
mod step;

use proc_macro::TokenStream;
use syn::ItemFn;

/// `#[on_message]` or `#[on_message("payment")]`.
#[proc_macro_attribute]
pub fn on_message(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |function| handler::expand("Message", options.into(), function))
}

/// `#[on_signal]` or `#[on_signal("paid")]`.
#[proc_macro_attribute]
pub fn on_signal(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |function| handler::expand("Signal", options.into(), function))
}

/// `#[step]`, or with any of the options `label = "Paid"`, `failed = function`, `one` and `transparent`.
#[proc_macro_attribute]
pub fn step(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |function| step::expand(options.into(), function))
}

/// The function is kept even after an error, so that an editor still helps inside it.
fn expand(
    item: TokenStream,
    additions: impl FnOnce(&mut ItemFn) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let (function, additions) = match syn::parse::<ItemFn>(item.clone()) {
        Ok(mut function) => {
            let additions = additions(&mut function);
            (quote::quote!(#function), additions)
        }
        Err(error) => (item.into(), Err(error)),
    };
    let additions = additions.unwrap_or_else(syn::Error::into_compile_error);
    quote::quote!(#function #additions).into()
}
