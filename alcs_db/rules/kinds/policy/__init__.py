"""The rules of a policy: an ordered list in which the first rule that matches acts."""
