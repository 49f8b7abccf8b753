//! `#[py_methods]` and `#[py_functions]`: generates an entry point and a static descriptor for each function.

use crate::signature::{self, DeclaredSignature};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{FnArg, Ident, ImplItem, ImplItemFn, ItemImpl, LitStr, Pat, Type, ext::IdentExt};

#[derive(Clone, Copy, PartialEq)]
pub enum MemberKind {
    Function,
    Method,
    ClassMethod,
    StaticMethod,
    Getter,
    Setter,
}

const COMPARISONS: [&str; 6] = ["Lt", "Le", "Eq", "Ne", "Gt", "Ge"];
const OPERATORS: [&str; 14] = [
    "add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "divmod", "pow", "lshift", "rshift", "and", "or",
    "xor",
];

struct Export<'a> {
    owner: &'a Type,
    function: &'a ImplItemFn,
    kind: MemberKind,
    name: String,
    aliases: Vec<String>,
    declared_signature: Option<DeclaredSignature>,
    intrinsic: Option<Ident>,
    is_sequence_operator: bool,
    is_member: bool,
    operators: Vec<Ident>,
}

pub fn expand_members(table: TokenStream, item: TokenStream, kind: MemberKind) -> syn::Result<TokenStream> {
    let table = syn::parse2::<Option<Ident>>(table)?.unwrap_or_else(|| format_ident!("MEMBERS"));
    let mut block: ItemImpl = syn::parse2(item)?;
    let mut members = Vec::new();
    for item in &mut block.items {
        if let ImplItem::Fn(function) = item {
            members.extend(Export::parse(&block.self_ty, function, kind)?.generate_members()?);
            function.attrs.retain(|attribute| !attribute.path().is_ident("py"));
        }
    }
    let owner = &block.self_ty;
    Ok(quote! {
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::wrong_self_convention)]
        #block
        impl #owner {
            pub const #table: &'static [::gantry_runtime::native::Member] = &[#(#members),*];
        }
    })
}

impl<'a> Export<'a> {
    fn parse(owner: &'a Type, function: &'a ImplItemFn, kind: MemberKind) -> syn::Result<Self> {
        let mut name = None;
        let mut export = Export {
            owner,
            function,
            kind,
            name: function.sig.ident.unraw().to_string(),
            aliases: vec![],
            declared_signature: None,
            intrinsic: None,
            is_sequence_operator: false,
            is_member: false,
            operators: vec![],
        };
        for attribute in function.attrs.iter().filter(|attribute| attribute.path().is_ident("py")) {
            attribute.parse_nested_meta(|meta| {
                match meta.path.require_ident()?.to_string().as_str() {
                    "name" => name = Some(meta.value()?.parse::<LitStr>()?.value()),
                    "alias" => export.aliases.push(meta.value()?.parse::<LitStr>()?.value()),
                    "signature" => export.declared_signature = Some(DeclaredSignature::parse(meta.value()?)?),
                    "intrinsic" => export.intrinsic = Some(meta.value()?.parse()?),
                    "sequence" => export.is_sequence_operator = true,
                    "classmethod" => export.kind = MemberKind::ClassMethod,
                    "staticmethod" => export.kind = MemberKind::StaticMethod,
                    "getter" => export.kind = MemberKind::Getter,
                    "member" => (export.kind, export.is_member) = (MemberKind::Getter, true),
                    "setter" => export.kind = MemberKind::Setter,
                    "operators" => meta.parse_nested_meta(|operator| {
                        export.operators.push(operator.path.require_ident()?.clone());
                        Ok(())
                    })?,
                    _ => return Err(meta.error("unknown option")),
                }
                Ok(())
            })?;
        }
        if export.kind == MemberKind::Setter {
            export.name = export.name.strip_prefix("set_").unwrap_or(&export.name).to_owned();
        }
        export.name = name.unwrap_or(export.name);
        Ok(export)
    }

    fn generate_members(&self) -> syn::Result<Vec<TokenStream>> {
        if matches!(self.kind, MemberKind::Getter | MemberKind::Setter) {
            let name = &self.name;
            let read_only_setter =
                quote!(::gantry_runtime::native::Member::Setter(#name, ::gantry_runtime::native::reject_assignment));
            return Ok([self.generate_accessor()?]
                .into_iter()
                .chain(self.is_member.then_some(read_only_setter))
                .collect());
        }
        if self.name == "__compare__" {
            let operators = match self.operators.is_empty() {
                true => COMPARISONS.iter().map(|operator| format_ident!("{operator}")).collect(),
                false => self.operators.clone(),
            };
            let generate_comparison = |operator: &Ident| {
                let name = format!("__{}__", operator.to_string().to_lowercase());
                self.generate_function(&name, quote!(let operator = ::gantry_runtime::CompareOp::#operator;))
            };
            return operators.iter().map(generate_comparison).collect();
        }
        if !self.operators.is_empty() {
            return Ok(self
                .operators
                .iter()
                .flat_map(|op| [self.generate_operator(op, false), self.generate_operator(op, true)])
                .collect());
        }
        [&self.name].into_iter().chain(&self.aliases).map(|name| self.generate_function(name, quote!())).collect()
    }

    fn list_parameters(&self) -> Vec<(String, Type)> {
        let owner = self.owner;
        let parse_parameter = |input: &FnArg| match input {
            FnArg::Receiver(_) => ("self".to_owned(), syn::parse_quote!(&'static #owner)),
            FnArg::Typed(typed) => match &*typed.pat {
                Pat::Ident(pattern) => (pattern.ident.unraw().to_string(), (*typed.ty).clone()),
                _ => ("_".to_owned(), (*typed.ty).clone()),
            },
        };
        self.function.sig.inputs.iter().map(parse_parameter).collect()
    }

    fn get_receiver_type(&self) -> syn::Result<Type> {
        match self.list_parameters().into_iter().next() {
            Some((_, ty)) if signature::get_type_name(&ty) != "Vm" => Ok(ty),
            _ => Err(syn::Error::new_spanned(&self.function.sig, "the first parameter must be the receiver")),
        }
    }

    fn generate_accessor(&self) -> syn::Result<TokenStream> {
        let (owner, ident, name) = (self.owner, &self.function.sig.ident, &self.name);
        let receiver = self.get_receiver_type()?;
        let doc = crate::extract_doc_comment(&self.function.attrs);
        let parameters = self.list_parameters();
        let arguments = parameters[1..].iter().map(|(_, ty)| match signature::get_type_name(ty).as_str() {
            "Vm" => quote!(vm),
            _ => quote!(value),
        });
        let body = quote! {
            let Some(this) = <#receiver as ::gantry_runtime::native::Receiver>::from_receiver::<#owner>(this) else {
                let class = <#owner as ::gantry_runtime::PyClass>::class();
                return Err(::gantry_runtime::native::raise_wrong_receiver(vm, #name, class, this));
            };
            ::gantry_runtime::IntoResult::into_result(<#owner>::#ident(this, #(#arguments),*), vm)
        };
        Ok(match self.kind {
            MemberKind::Getter => quote!(::gantry_runtime::native::Member::Getter(#name, |vm, this| { #body }, #doc)),
            _ => quote!(::gantry_runtime::native::Member::Setter(#name, |vm, this, value| { #body })),
        })
    }

    /// Generates the forward or reflected method for `BinaryOp::#variant`, which calls `fn(vm, op, left, right)`.
    fn generate_operator(&self, variant: &Ident, reflected: bool) -> TokenStream {
        let (owner, ident) = (self.owner, &self.function.sig.ident);
        let name = format!("__{}{}__", if reflected { "r" } else { "" }, variant.to_string().to_lowercase());
        let operands = if reflected { quote!(other, this) } else { quote!(this, other) };
        let body = quote! {
            let (this, args) = DEF.extract_receiver::<::gantry_runtime::Value, #owner>(vm, args)?;
            let [Some(other)] = DEF.bind_arguments::<1>(vm, args, 1, 1, false)? else {
                return Err(DEF.raise_missing_argument(vm, 0));
            };
            let result = <#owner>::#ident(vm, ::gantry_runtime::BinaryOp::#variant, #operands);
        };
        self.generate_function_def(&name, quote!(::gantry_runtime::native::Signature::OPERATOR), body)
    }

    fn generate_function(&self, name: &str, prelude: TokenStream) -> syn::Result<TokenStream> {
        let (owner, ident) = (self.owner, &self.function.sig.ident);
        let parameters = self.list_parameters();
        let takes_class = self.kind == MemberKind::ClassMethod || name == "__new__";
        let receiver = match self.kind {
            _ if takes_class => Some(quote!(DEF.extract_class_receiver::<#owner>(vm, args)?)),
            MemberKind::Method => {
                self.get_receiver_type().map(|ty| Some(quote!(DEF.extract_receiver::<#ty, #owner>(vm, args)?)))?
            }
            _ => None,
        };
        let base_name = name.trim_matches('_');
        let is_operator = |name: &str| OPERATORS.contains(&name);
        let returns_not_implemented = self.kind == MemberKind::Method
            && name.starts_with("__")
            && !self.is_sequence_operator
            && (self.name == "__compare__"
                || is_operator(base_name)
                || base_name.strip_prefix(['r', 'i']).is_some_and(is_operator));
        let explicit_parameters = parameters.get(usize::from(receiver.is_some())..).unwrap_or_default();
        let binding = signature::generate_binding(
            explicit_parameters,
            self.declared_signature.as_ref(),
            returns_not_implemented,
        )?;
        let (statements, arguments) = (&binding.statements, &binding.arguments);
        let this = receiver.as_ref().map(|_| quote!(this,));
        let receiver_binding = receiver.map(|receiver| quote!(let (this, args) = #receiver;));
        let mut call = quote!(<#owner>::#ident(#this #(#arguments),*));
        if name == "__next__" {
            call = quote!(::gantry_runtime::native::unwrap_next_item(vm, #call));
        }
        Ok(self.generate_function_def(
            name,
            binding.signature,
            quote!(#prelude #receiver_binding #statements let result = #call;),
        ))
    }

    fn generate_function_def(&self, name: &str, signature: TokenStream, body: TokenStream) -> TokenStream {
        let (owner, ident) = (self.owner, &self.function.sig.ident);
        let doc = crate::extract_doc_comment(&self.function.attrs);
        let function_kind = match self.kind {
            _ if name == "__new__" => quote!(New),
            MemberKind::Method => quote!(Method),
            MemberKind::ClassMethod => quote!(ClassMethod),
            MemberKind::StaticMethod => quote!(StaticMethod),
            _ => quote!(Function),
        };
        let class = match self.kind {
            MemberKind::Function => quote!(None),
            _ => quote!(Some(<#owner as ::gantry_runtime::PyClass>::class_def)),
        };
        let intrinsic =
            self.intrinsic.as_ref().map_or(quote!(None), |tag| quote!(Some(::gantry_runtime::Intrinsic::#tag)));
        let is_sequence_operator = self.is_sequence_operator;
        let next = match name {
            "__next__" if self.function.sig.receiver().is_some() => quote!(Some(|vm, this| {
                ::gantry_runtime::native::call_native_next::<#owner>(vm, this, |this, vm| <#owner>::#ident(&this, vm))
            })),
            "__next__" if self.get_receiver_type().is_ok_and(|ty| signature::get_type_name(&ty) != "Value") => {
                quote!(Some(|vm, this| ::gantry_runtime::native::call_native_next(vm, this, <#owner>::#ident)))
            }
            _ => quote!(None),
        };
        quote! {::gantry_runtime::native::Member::Function({
            #[allow(unused_variables, clippy::all)]
            unsafe extern "C" fn entry(
                vm: &::gantry_runtime::Vm,
                _callee: ::gantry_runtime::Value,
                values: *const ::gantry_runtime::Value,
                count: usize,
                names: Option<::gantry_runtime::Gc<::gantry_runtime::Tuple>>,
            ) -> ::gantry_runtime::PyResult<::gantry_runtime::Value> {
                // SAFETY: every `Entry` is called with `count` values at `values`.
                let args = unsafe { ::gantry_runtime::Args::from_raw(values, count, names) };
                #body
                ::gantry_runtime::IntoResult::into_result(result, vm)
            }
            static DEF: ::gantry_runtime::native::FunctionDef = ::gantry_runtime::native::FunctionDef {
                name: #name,
                doc: #doc,
                kind: ::gantry_runtime::native::FunctionKind::#function_kind,
                owner: #class,
                signature: #signature,
                entry,
                next: #next,
                intrinsic: #intrinsic,
                is_sequence_operator: #is_sequence_operator,
                extension: None,
            };
            &DEF
        })}
    }
}
