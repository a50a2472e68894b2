"""The procedures of ACS2, and the mechanisms that ACS2ER, AACS2, BACS, PEPACS and BEACS add to it."""
