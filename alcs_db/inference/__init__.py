"""What a record of steps shows: the attributes that matter, what its order tells, and what a policy would earn."""
