"""This package defines the arrays that all others pass around, and the decorators that compile loops over them."""
