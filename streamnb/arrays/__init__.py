"""The arrays that all other packages pass around, and the decorators that compile loops over them."""
