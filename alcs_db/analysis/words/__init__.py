"""Rules and perceptions in the words that people read and type."""
