"""The SQL that alcs-db runs, as files that a person can read and run too."""
