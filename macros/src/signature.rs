//! Generates argument-binding code from a Rust parameter list and its `signature = (...)` attribute.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::parse::ParseStream;
use syn::{Expr, Ident, Token, Type, ext::IdentExt};

/// A parsed `signature = (a, /, b = 1, *, c)` attribute. Without one, all parameters are positional-only.
#[derive(Default)]
pub struct DeclaredSignature {
    parameters: Vec<(String, Option<Expr>)>,
    positional_only_count: usize,
    positional_count: Option<usize>,
}

impl DeclaredSignature {
    pub fn parse(input: ParseStream) -> syn::Result<Self> {
        let content;
        syn::parenthesized!(content in input);
        let mut declared = Self::default();
        while !content.is_empty() {
            if content.parse::<Option<Token![/]>>()?.is_some() {
                declared.positional_only_count = declared.parameters.len();
            } else if content.parse::<Option<Token![*]>>()?.is_some() {
                declared.positional_count = Some(declared.parameters.len());
            } else {
                let name = Ident::parse_any(&content)?.unraw().to_string();
                let default = content.parse::<Option<Token![=]>>()?.map(|_| content.parse()).transpose()?;
                declared.parameters.push((name, default));
            }
            content.parse::<Option<Token![,]>>()?;
        }
        Ok(declared)
    }
}

pub fn get_type_name(ty: &Type) -> String {
    match ty {
        Type::Reference(reference) if matches!(*reference.elem, Type::Slice(_)) => {
            reference.elem.to_token_stream().to_string().replace(' ', "")
        }
        Type::Reference(reference) => get_type_name(&reference.elem),
        Type::Path(path) => path.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default(),
        _ => String::new(),
    }
}

/// Returns the Python source text of `default` for `__text_signature__`.
fn format_python_default(default: Option<&Expr>, rust_type_name: &str) -> String {
    let text = match default {
        // A conversion such as `Value::int(-1)` or `Str::new("r")` has the text of its argument.
        Some(Expr::Call(call)) if call.args.len() == 1 => return format_python_default(call.args.first(), ""),
        Some(Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(number), .. })) => Some(number.base10_digits().into()),
        default => default.map(|default| default.to_token_stream().to_string().replace(' ', "")),
    };
    if let Some((literal, _)) = text.as_deref().and_then(|text| text.strip_prefix('"')?.split_once('"')) {
        return format!("'{literal}'");
    }
    match (text.as_deref(), rust_type_name) {
        (Some("true" | "Value::TRUE"), _) => "True",
        (Some("false" | "Value::FALSE"), _) => "False",
        (Some("Str::empty()"), _) => "''",
        (Some(path), _) if path.ends_with("::NONE") => "None",
        (None, "OrNone") => "None",
        (Some(number), _) if number.parse::<f64>().is_ok() => number,
        (Some(_), _) | (None, "Option") => "<unrepresentable>",
        (None, _) => "",
    }
    .into()
}

pub struct Binding {
    /// A `Signature` expression.
    pub signature: TokenStream,
    /// Statements that read `args` and define the names in `arguments`.
    pub statements: TokenStream,
    pub arguments: Vec<TokenStream>,
}

/// Generates the code that binds `parameters`. If `returns_not_implemented` is true, an argument of the wrong type
/// makes the function return NotImplemented instead of raising TypeError.
pub fn generate_binding(
    parameters: &[(String, Type)],
    declared: Option<&DeclaredSignature>,
    returns_not_implemented: bool,
) -> syn::Result<Binding> {
    let (mut names, mut optional_flags, mut conversions, mut arguments) = (vec![], vec![], vec![], vec![]);
    let (mut has_var_positional, mut has_var_keyword, mut defaults) = (false, false, String::new());
    for (name, ty) in parameters {
        let rust_type_name = get_type_name(ty);
        match rust_type_name.as_str() {
            "Vm" => arguments.push(quote!(vm)),
            "CompareOp" => arguments.push(quote!(operator)),
            "Args" => {
                (has_var_positional, has_var_keyword) = (true, true);
                arguments.push(quote!(args.skip(DEF.signature.positional_count)));
            }
            "[Value]" => {
                has_var_positional = true;
                arguments.push(quote!(args.skip(DEF.signature.positional_count).positional()));
            }
            "Keywords" => {
                has_var_keyword = true;
                arguments.push(quote!(DEF.signature.get_unbound_keywords(args)));
            }
            _ => {
                let index = names.len();
                let (name, default) = match declared {
                    Some(declared) => declared
                        .parameters
                        .get(index)
                        .cloned()
                        .ok_or_else(|| syn::Error::new_spanned(ty, "the signature does not list this parameter"))?,
                    None => (name.trim_start_matches('_').to_owned(), None),
                };
                let is_optional = rust_type_name == "Option" || rust_type_name == "OrNone";
                let local = format_ident!("argument{index}");
                let mismatch = match returns_not_implemented {
                    true => quote!(return Ok(::gantry_runtime::Value::NOT_IMPLEMENTED)),
                    false => quote!(return Err(DEF.raise_wrong_type::<#ty>(vm, #index, value))),
                };
                let absent = match &default {
                    Some(default) => quote!(#default),
                    None if is_optional => quote!(Default::default()),
                    None => quote!(return Err(DEF.raise_missing_argument(vm, #index))),
                };
                conversions.push(quote! {
                    let #local: #ty = match bound[#index] {
                        Some(value) => match ::gantry_runtime::FromValue::from_value(vm, value)? {
                            Some(converted) => converted,
                            None => #mismatch,
                        },
                        None => #absent,
                    };
                });
                defaults += &(format_python_default(default.as_ref(), &rust_type_name) + "\t");
                names.push(name);
                optional_flags.push(is_optional || default.is_some());
                arguments.push(quote!(#local));
            }
        }
    }
    let count = names.len();
    let positional_count = declared.and_then(|declared| declared.positional_count).unwrap_or(count);
    let positional_only_count = declared.map_or(count, |declared| declared.positional_only_count);
    let required_count = optional_flags[..positional_count].iter().take_while(|optional| !**optional).count();
    let signature = quote!(::gantry_runtime::native::Signature {
        names: &[#(#names),*],
        required_count: #required_count,
        positional_only_count: #positional_only_count,
        positional_count: #positional_count,
        has_var_positional: #has_var_positional,
        has_var_keyword: #has_var_keyword,
        defaults: #defaults,
    });
    let statements = quote! {
        let bound = DEF.bind_arguments::<#count>(vm, args, #required_count, #positional_count, #has_var_positional)?;
        #(#conversions)*
    };
    Ok(Binding { signature, statements, arguments })
}
