//! `#[c_api]`: generates the C entry point of a typed Rust function.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{FnArg, ItemFn, LitStr, Pat, ReturnType};

pub fn expand_c_api(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let function: ItemFn = syn::parse2(item)?;
    let (name, visibility, generics) = (&function.sig.ident, &function.vis, &function.sig.generics);
    let (mut symbols, mut is_variadic) = (vec![name.to_string()], false);
    let parse_option = syn::meta::parser(|meta| {
        match meta.path.require_ident()?.to_string().as_str() {
            "alias" => symbols.push(meta.value()?.parse::<LitStr>()?.value()),
            "slot" => symbols.clear(),
            "variadic" => is_variadic = true,
            _ => return Err(meta.error("unknown option")),
        }
        Ok(())
    });
    parse_option.parse2(options)?;

    let (mut parameters, mut arguments, mut conversions) = (Vec::new(), Vec::new(), Vec::new());
    for (index, input) in function.sig.inputs.iter().enumerate() {
        let FnArg::Typed(input) = input else { return Err(syn::Error::new_spanned(input, "expected a parameter")) };
        let (argument, argument_type) = (format_ident!("argument_{index}"), &input.ty);
        if matches!(&*input.pat, Pat::Ident(pattern) if pattern.ident == "vm") {
            arguments.push(quote!(vm));
        } else if is_variadic && index + 1 == function.sig.inputs.len() {
            parameters.push(quote!(mut #argument: ...));
            arguments.push(quote!(&mut #argument));
        } else {
            parameters.push(quote!(#argument: <#argument_type as crate::boundary::FromC>::Raw));
            conversions
                .push(quote!(let #argument = <#argument_type as crate::boundary::FromC>::from_c(vm, #argument);));
            arguments.push(quote!(#argument?));
        }
    }
    let result_type = match &function.sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, result_type) => quote!(#result_type),
    };
    let (_, type_generics, _) = generics.split_for_impl();
    let (turbofish, safety) = (type_generics.as_turbofish(), is_variadic.then(|| quote!(unsafe)));
    let generate_entry = |entry_name: syn::Ident, symbol: Option<&String>| {
        let export = symbol.map(|symbol| quote!(#[unsafe(export_name = #symbol)]));
        quote! {
            #export
            pub #safety extern "C" fn #entry_name #generics(#(#parameters),*) -> <#result_type as crate::boundary::IntoC>::Raw {
                crate::boundary::enter(|#[allow(unused_variables)] vm| {
                    // Every argument is converted before any failure returns, so that stolen references are released.
                    #(#conversions)*
                    Ok(#name #turbofish(#(#arguments),*))
                })
            }
        }
    };
    let entry = generate_entry(format_ident!("entry"), symbols.first());
    let aliases = symbols.iter().skip(1).enumerate();
    let aliases = aliases.map(|(index, symbol)| generate_entry(format_ident!("alias_{index}"), Some(symbol)));
    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        #[allow(non_camel_case_types)]
        #visibility enum #name {}

        #[allow(clippy::missing_safety_doc)]
        impl #name {
            #entry
            #(#aliases)*
        }
    })
}
