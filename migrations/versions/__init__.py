"""A revision imports nothing from alcs_db, so that it does the same in every release."""
