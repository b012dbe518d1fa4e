"""Reading turns mail and HTML into the text that a person sees."""
