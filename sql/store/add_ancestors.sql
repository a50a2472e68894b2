-- Store those ancestors in `incoming` that are new. Each checkpoint brings most of the last one's again.
INSERT INTO ancestor BY NAME
SELECT DISTINCT ON (run_id, rule_id) *
FROM incoming ANTI JOIN ancestor USING (run_id, rule_id)
ORDER BY run_id, rule_id
