//! `#[step]`.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Attribute, Error, ItemFn, LitStr, Pat, PatType, Path, Result, Type};

use crate::function::{entry, local, parameters};

#[derive(Default)]
struct Options {
    label: Option<LitStr>,
    failed: Option<Path>,
    one: bool,
    transparent: bool,
}

struct Captured {
    name: Ident,
    ty: Type,
    serde: Vec<Attribute>,
}

pub fn expand(options: TokenStream, function: &mut ItemFn) -> Result<TokenStream> {
    let name = function.sig.ident.clone();
    let [_, result, captured @ ..] = &mut parameters(function)?[..] else {
        return Err(Error::new(name.span(), "a step must take `(&mut Context, result, captured values…)`"));
    };
    let result = (*result.ty).clone();
    let captured = captured.iter_mut().map(|it| Captured::take(it)).collect::<Result<Vec<_>>>()?;
    let options = Options::parse(options)?;
    if options.transparent && captured.len() != 1 {
        return Err(Error::new(name.span(), "a `transparent` step must have exactly one captured value"));
    }

    let (sdk, visibility) = (quote!(::flatrun_guest), &function.vis);
    let label = options.label.map_or_else(|| name.unraw().to_string(), |label| label.value());
    let names: Vec<_> = captured.iter().map(|it| &it.name).collect();
    let types: Vec<_> = captured.iter().map(|it| &it.ty).collect();
    let fields = captured.iter().map(|Captured { name, ty, serde }| quote!(#(#serde)* #name: #ty));
    let (cx, after, seals) = (local("cx"), local("after"), local("seals"));
    let (value, stored) = (local("value"), local("stored"));

    // A trait cannot tell a list of results from one result that is a list, so the written type decides.
    let (taken, pattern) = match holds_several(&result) && !options.one {
        true => (quote!(#sdk::steps::Several<#result>), quote!(#sdk::steps::Several(#value))),
        false => (quote!(#result), quote!(#value)),
    };
    let call = |function: &dyn quote::ToTokens| {
        quote_spanned! {function.span()=>
            ::flatrun_guest::steps::Returned::into_result(#function(#cx, #value, #(#stored.#names),*))
        }
    };
    let on_result = call(&name);
    let on_failure = match options.failed.map(|failed| call(&failed)) {
        Some(call) => quote!(|#cx, #value, #stored: __Captured| #call),
        None => quote!(|_, #value, _| ::core::result::Result::Err(#value.into())),
    };
    let (transparent, read) = match options.transparent {
        true => (quote!(#[serde(transparent)]), quote!(read_transparent)),
        false => (quote!(), quote!(read_named)),
    };
    let write = match captured.is_empty() {
        true => quote!(()),
        false => quote!(__Captured { #(#names: self.#names),* }),
    };
    let run = quote_spanned!(result.span()=> ::flatrun_guest::__private::run_step::<#taken, _, __Captured>);
    let route = quote! {
        #sdk::__private::Route::Step(#label, |#cx, #after, #seals| {
            let #stored = #sdk::__private::#read(#after)?;
            #run(#cx, #seals, #stored, |#cx, #pattern, #stored| #on_result, #on_failure)
        })
    };
    let entry =
        entry(function, &route, &format!("the step `{name}` has the label `{label}`, as an earlier one has"));
    let doc = format!("The step [`{name}()`] with its captured values, to give to `then`.");

    // The struct that authors name is not `Serialize`, so that `then` cannot take it for an enum's value.
    Ok(quote! {
        #[doc = #doc]
        #[allow(non_camel_case_types, missing_docs, dead_code)]
        #visibility struct #name { #(#visibility #names: #types),* }

        const _: () = {
            #[derive(#sdk::__private::serde::Serialize, #sdk::__private::serde::Deserialize)]
            #[serde(crate = "::flatrun_guest::__private::serde", expecting = "captured values")]
            #transparent
            struct __Captured { #(#fields),* }

            impl #name {
                /// What the step is stored under, which `Context::cancel` takes.
                #[allow(dead_code)]
                #visibility const LABEL: &'static str = #label;

                #entry
            }

            impl #sdk::steps::Step for #name {
                type Takes = #taken;

                #[track_caller]
                fn into_continuation(self) -> #sdk::Continuation {
                    #sdk::__private::continuation(#label, #write)
                }
            }
        };
    })
}

impl Options {
    fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|meta| {
            match meta.path.get_ident().map(Ident::to_string).as_deref() {
                Some("label") => options.label = Some(meta.value()?.parse()?),
                Some("failed") => options.failed = Some(meta.value()?.parse()?),
                Some("one") => options.one = true,
                Some("transparent") => options.transparent = true,
                _ => return Err(meta.error("the options are `label`, `failed`, `one` and `transparent`")),
            }
            Ok(())
        })
        .parse2(tokens)?;
        Ok(options)
    }
}

impl Captured {
    /// Also takes the `serde` attributes off the parameter, where the compiler would refuse them.
    fn take(parameter: &mut PatType) -> Result<Self> {
        let serde = parameter.attrs.extract_if(.., |it| it.path().is_ident("serde")).collect();
        let Pat::Ident(pattern) = &*parameter.pat else {
            return Err(Error::new_spanned(
                &parameter.pat,
                "a captured value needs a name to be stored under",
            ));
        };
        if let Type::Reference(_) | Type::ImplTrait(_) = &*parameter.ty {
            let why = "a captured value is stored, so it needs an owned type, such as `String` for `&str`";
            return Err(Error::new_spanned(&parameter.ty, why));
        }
        // Marking a value as unused must not change the name that it is stored under.
        let written = &pattern.ident;
        let bare = written
            .to_string()
            .strip_prefix('_')
            .map(|bare| syn::parse_str::<Ident>(bare).or_else(|_| syn::parse_str(&format!("r#{bare}"))));
        let mut name = bare.and_then(Result::ok).unwrap_or_else(|| written.clone());
        name.set_span(written.span());
        Ok(Self { name, ty: (*parameter.ty).clone(), serde })
    }
}

fn holds_several(ty: &Type) -> bool {
    match ty {
        Type::Group(group) => holds_several(&group.elem),
        Type::Array(_) => true,
        Type::Tuple(tuple) => tuple.elems.len() == 2,
        Type::Path(path) => path.path.segments.last().is_some_and(|last| last.ident == "Vec"),
        _ => false,
    }
}
