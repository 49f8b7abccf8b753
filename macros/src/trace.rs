//! `#[derive(Trace)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Field, Fields, LitStr, Meta};

pub fn expand_derive(input: &DeriveInput) -> syn::Result<TokenStream> {
    let arms = match &input.data {
        Data::Struct(data) => vec![generate_match_arm(quote!(Self), &data.fields)?],
        Data::Enum(data) => data
            .variants
            .iter()
            .map(|syn::Variant { ident, fields, .. }| generate_match_arm(quote!(Self::#ident), fields))
            .collect::<syn::Result<_>>()?,
        Data::Union(_) => return Err(syn::Error::new_spanned(input, "a union cannot be traced")),
    };
    let name = &input.ident;
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        unsafe impl #parameters ::gantry_runtime::Trace for #name #arguments #bounds {
            #[inline]
            fn trace(&self, _tracer: &mut ::gantry_runtime::Tracer) {
                match self { #(#arms)* }
            }
        }
    })
}

fn generate_match_arm(path: TokenStream, fields: &Fields) -> syn::Result<TokenStream> {
    let (mut members, mut assertions) = (Vec::new(), Vec::new());
    for (member, field) in fields.members().zip(fields) {
        match field.attrs.iter().find(|attribute| attribute.path().is_ident("untraced")) {
            None => members.push(member),
            Some(attribute) if matches!(attribute.meta, Meta::Path(_)) => assertions.push(generate_assertion(field)?),
            Some(attribute) => attribute.parse_nested_meta(|meta| match meta.path.is_ident("unsafe") {
                true => meta.value()?.parse::<LitStr>().map(drop),
                false => Err(meta.error("expected `unsafe = \"reason\"`")),
            })?,
        }
    }
    let names: Vec<_> = (0..members.len()).map(|index| format_ident!("field{index}")).collect();
    Ok(quote! {
        #path { #(#members: #names,)* .. } => {
            #(#assertions)*
            #(::gantry_runtime::Trace::trace(#names, _tracer);)*
        }
    })
}

/// Returns a compile-time assertion that the untraced `field` holds no reference to an object.
fn generate_assertion(field: &Field) -> syn::Result<TokenStream> {
    let ty = &field.ty;
    // These borrows are `Send`, but may point into a `Str` or a `Bytes`.
    let type_text = ty.to_token_stream().to_string().replace(' ', "");
    if ["&'staticstr", "&'staticWtf8", "&'static["].iter().any(|borrow| type_text.contains(borrow)) {
        return Err(syn::Error::new_spanned(ty, "a slice may point into an object: use `#[untraced(unsafe = ...)]`"));
    }
    Ok(quote_spanned!(ty.span()=> const { ::gantry_runtime::gc::assert_reference_free::<#ty>() };))
}
