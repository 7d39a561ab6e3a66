//! `#[on_message]` and `#[on_signal]`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ItemFn, Result};

use crate::function::{entry, local, parameters};

/// `event` is `Message` or `Signal`.
pub fn expand(event: &str, key: TokenStream, function: &mut ItemFn) -> Result<TokenStream> {
    let key = match (!key.is_empty()).then(|| syn::parse2(key)).transpose()? {
        None => quote!(::core::option::Option::None),
        Some(key @ (Expr::Lit(_) | Expr::Path(_))) => quote!(::core::option::Option::Some(#key)),
        Some(other) => return Err(Error::new_spanned(other, "expected a string, or a constant that is one")),
    };
    let name = function.sig.ident.clone();
    let [_, parameter] = &parameters(function)?[..] else {
        let why = format!("this handler must take `(&mut Context, T)` or `(&mut Context, {event}<T>)`");
        return Err(Error::new(name.span(), why));
    };
    let (cx, untyped, variant) = (local("cx"), local("event"), Ident::new(event, Span::call_site()));
    let ty = &parameter.ty;
    let typed = quote_spanned!(ty.span()=> ::flatrun_guest::__private::Reader::<#ty>::NEW.read(#untyped)?);
    let call =
        quote_spanned!(name.span()=> ::flatrun_guest::steps::Returned::into_result(#name(#cx, #typed)));
    let route = quote!(::flatrun_guest::__private::Route::#variant(#key, |#cx, #untyped| {
        #[allow(unused_imports)]
        use ::flatrun_guest::__private::ReadContent as _;
        #call
    }));
    let clash = format!("the handler `{name}` takes the same {}s as an earlier one", event.to_lowercase());
    let (entry, visibility) = (entry(function, &route, &clash), &function.vis);
    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #name {}

        impl #name {
            #entry
        }
    })
}
