"""Rules as columns, and their forms as text, bits and files."""
