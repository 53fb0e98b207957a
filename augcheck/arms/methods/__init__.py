"""One module per family of methods. Each builder returns an `Editor`; `registry` lists them."""
