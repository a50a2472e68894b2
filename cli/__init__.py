"""The `alcs` command. Each command parses, makes one library call, and prints."""
