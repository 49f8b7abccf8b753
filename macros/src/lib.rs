//! Declares heap objects, Python classes and their methods. `docs/native.md` is the guide.

mod c_api;
mod class;
mod members;
mod signature;
mod trace;

use proc_macro::TokenStream;

fn into_token_stream(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a struct the payload of a Python class. A unit struct declares a class that shares another's payload.
#[proc_macro_attribute]
pub fn py_class(options: TokenStream, item: TokenStream) -> TokenStream {
    into_token_stream(class::expand_class(options.into(), item.into(), true))
}

/// Makes a struct a garbage-collected object that is not visible to Python code.
#[proc_macro_attribute]
pub fn heap_object(options: TokenStream, item: TokenStream) -> TokenStream {
    into_token_stream(class::expand_class(options.into(), item.into(), false))
}

/// Exports every function of an `impl` block as a method, in the constant `table` (default `MEMBERS`).
#[proc_macro_attribute]
pub fn py_methods(table: TokenStream, item: TokenStream) -> TokenStream {
    into_token_stream(members::expand_members(table.into(), item.into(), members::MemberKind::Method))
}

/// Exports every function of an `impl` block as a module function, in the constant `table` (default `MEMBERS`).
#[proc_macro_attribute]
pub fn py_functions(table: TokenStream, item: TokenStream) -> TokenStream {
    into_token_stream(members::expand_members(table.into(), item.into(), members::MemberKind::Function))
}

/// Exports a function of the `capi` crate to C. Its address is `NAME::entry`.
#[proc_macro_attribute]
pub fn c_api(options: TokenStream, item: TokenStream) -> TokenStream {
    into_token_stream(c_api::expand_c_api(options.into(), item.into()))
}

/// Traces each field of a struct or enum that is not marked `#[untraced]` or `#[untraced(unsafe = "reason")]`.
#[proc_macro_derive(Trace, attributes(untraced))]
pub fn derive_trace(item: TokenStream) -> TokenStream {
    into_token_stream(syn::parse(item).and_then(|input| trace::expand_derive(&input)))
}

fn extract_doc_comment(attributes: &[syn::Attribute]) -> String {
    let lines =
        attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|attribute| match &attribute
            .meta
            .require_name_value()
            .ok()?
            .value
        {
            syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Some(text.value().trim().to_owned()),
            _ => None,
        });
    lines.collect::<Vec<_>>().join("\n")
}
