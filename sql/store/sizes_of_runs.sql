-- How many rules each run that is named in $runs has: in its snapshots together, and in each population, oldest first.
SELECT
    name AS run,
    sum(rules) FILTER (source_id IS NULL)::BIGINT AS snapshot_rules,
    list({'label': label, 'rules': rules} ORDER BY population_id) AS populations
FROM population JOIN run USING (run_id)
WHERE name IN (SELECT unnest($runs::VARCHAR[]))
GROUP BY name
