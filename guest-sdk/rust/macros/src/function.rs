//! What handlers and steps have in common.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Error, FnArg, ItemFn, PatType, Result};

/// The parameters of a function that the host's events can be passed to.
pub fn parameters(function: &mut ItemFn) -> Result<Vec<&mut PatType>> {
    let signature = &mut function.sig;
    if let Some(keyword) = signature.asyncness {
        let why = "a program never waits: spawn the work, and name a step to follow it with `then`";
        return Err(Error::new(keyword.span, why));
    }
    if !signature.generics.params.is_empty() {
        return Err(Error::new_spanned(&signature.generics, "a handler or step cannot be generic"));
    }
    let parameters = signature.inputs.iter_mut().map(|input| match input {
        FnArg::Typed(parameter) => Ok(parameter),
        FnArg::Receiver(it) => Err(Error::new_spanned(it, "a handler or step is a free function")),
    });
    parameters.collect()
}

/// A name for a variable that hides none of the author's.
pub fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The constant that the export macros read. Nothing else calls the function, so the compiler warns of one
/// that is not listed there.
pub fn entry(function: &ItemFn, route: &TokenStream, clash: &str) -> TokenStream {
    let visibility = &function.vis;
    quote! {
        #[doc(hidden)]
        #visibility const __HANDLER: ::flatrun_guest::__private::Handler =
            ::flatrun_guest::__private::Handler { route: #route, clash: #clash };
    }
}
