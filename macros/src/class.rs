//! `#[py_class]` and `#[heap_object]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{ExprArray, Fields, Ident, ItemStruct, LitStr, Path};

#[derive(Default)]
struct Options {
    name: Option<LitStr>,
    module: Option<LitStr>,
    base: Option<Path>,
    payload: Option<Path>,
    kind: Option<Ident>,
    members: Option<ExprArray>,
    fields: Option<ExprArray>,
    class_flags: Vec<Ident>,
    header_flags: Vec<Ident>,
    weak: bool,
    custom_trace: bool,
}

fn parse_options(tokens: TokenStream) -> syn::Result<Options> {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        let key = meta.path.require_ident()?.to_string();
        let flag = format_ident!("{}", key.to_uppercase());
        match key.as_str() {
            "name" => options.name = Some(meta.value()?.parse()?),
            "module" => options.module = Some(meta.value()?.parse()?),
            "base" => options.base = Some(meta.value()?.parse()?),
            "payload" => options.payload = Some(meta.value()?.parse()?),
            "kind" => options.kind = Some(meta.value()?.parse()?),
            "members" => options.members = Some(meta.value()?.parse()?),
            "fields" => options.fields = Some(meta.value()?.parse()?),
            "subclassable" | "dict" | "weakrefable" | "unhashable" | "sequence" | "mapping" | "match_self" => {
                options.class_flags.push(flag)
            }
            "builtin_methods" | "system" => options.class_flags.push(flag),
            "callable" | "tail" => options.header_flags.push(flag),
            "weak" => options.weak = true,
            "custom_trace" => options.custom_trace = true,
            _ => return Err(meta.error("unknown option")),
        }
        Ok(())
    });
    parser.parse2(tokens)?;
    Ok(options)
}

pub fn expand_class(options: TokenStream, item: TokenStream, is_class: bool) -> syn::Result<TokenStream> {
    let options = parse_options(options)?;
    let item: ItemStruct = syn::parse2(item)?;
    let has_payload = !matches!(item.fields, Fields::Unit);
    let class = is_class.then(|| generate_class_impl(&item, &options, has_payload));
    if !has_payload {
        return Ok(quote!(#item #class));
    }
    let derive = (!options.custom_trace).then(|| quote!(#[derive(::gantry_runtime::Trace)]));
    let payload = generate_payload_impl(&item, &options, is_class);
    Ok(quote!(#derive #[repr(C)] #item #payload #class))
}

fn generate_payload_impl(item: &ItemStruct, options: &Options, is_class: bool) -> TokenStream {
    let ty = &item.ident;
    let kind = options.kind.as_ref().map_or(quote!(None), |kind| quote!(Some(::gantry_runtime::Kind::#kind)));
    let flags = &options.header_flags;
    let weak = if options.weak { quote!(Some(::gantry_runtime::gc::sweep_weak_as::<#ty>)) } else { quote!(None) };
    let class = if is_class { quote!(Some(<#ty as ::gantry_runtime::PyClass>::class_def)) } else { quote!(None) };
    let has_attributes = options.fields.is_some() || options.class_flags.iter().any(|flag| flag == "DICT");
    quote! {
        const _: () = assert!(::std::mem::offset_of!(#ty, header) == 0 && ::std::mem::align_of::<#ty>() <= 16);
        // SAFETY: the struct is `repr(C)` and starts with its header, as just asserted.
        unsafe impl ::gantry_runtime::Payload for #ty {
            const KIND: Option<::gantry_runtime::Kind> = #kind;
            const HAS_ATTRIBUTES: bool = #has_attributes;
            #[inline(always)]
            fn payload_def() -> &'static ::gantry_runtime::PayloadDef {
                static DEF: ::gantry_runtime::PayloadDef = ::gantry_runtime::PayloadDef::new::<#ty>(
                    0 #(| ::gantry_runtime::Header::#flags)*, #weak, #class,
                );
                &DEF
            }
        }
    }
}

fn generate_class_impl(item: &ItemStruct, options: &Options, has_payload: bool) -> TokenStream {
    let ty = &item.ident;
    let name = options.name.as_ref().map_or(ty.to_string(), LitStr::value);
    let module = options.module.as_ref().map_or("builtins".into(), LitStr::value);
    let doc = crate::extract_doc_comment(&item.attrs);
    let base = options.base.as_ref().map_or(quote!(::gantry_runtime::Object), |base| quote!(#base));
    let payload = match &options.payload {
        Some(other) => quote!(Some(<#other as ::gantry_runtime::Payload>::payload_def)),
        None if has_payload => quote!(Some(<#ty as ::gantry_runtime::Payload>::payload_def)),
        None => quote!(None),
    };
    let members = match &options.members {
        Some(tables) => tables.elems.iter().map(|table| quote!(#ty::#table)).collect(),
        None => vec![quote!(#ty::MEMBERS)],
    };
    let fields = options.fields.as_ref().map_or(quote!([]), |fields| quote!(#fields));
    let flags = &options.class_flags;
    quote! {
        impl ::gantry_runtime::PyClass for #ty {
            #[inline(always)]
            fn class_def() -> &'static ::gantry_runtime::ClassDef {
                #[allow(unused_imports)]
                use ::gantry_runtime::native::DefaultMembers;
                static DEF: ::gantry_runtime::ClassDef = ::gantry_runtime::ClassDef {
                    name: #name,
                    module: #module,
                    doc: #doc,
                    base: <#base as ::gantry_runtime::PyClass>::class_def,
                    payload: #payload,
                    members: &[#(#members),*],
                    fields: &#fields,
                    flags: ::gantry_runtime::ClassFlags::empty() #(.union(::gantry_runtime::ClassFlags::#flags))*,
                    class: ::gantry_runtime::Root::new(),
                };
                &DEF
            }
        }
    }
}
