use proc_macro::TokenStream;

#[proc_macro]
pub fn rounds(_: TokenStream) -> TokenStream {
    "20000".parse().unwrap()
}
