"""Man pages and shell completions, made from the program's own --help."""
