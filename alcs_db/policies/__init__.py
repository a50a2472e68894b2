"""From what a run learned to a short list of rules that plays well, and from that to code and tables."""
