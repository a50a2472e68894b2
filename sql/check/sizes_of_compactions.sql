-- How much there is to check in each compaction. Those of one source stand together, since they share work on it.
SELECT
    name || ':' || compaction.label AS name, compaction.population_id AS id,
    coalesce(source.rules, 0) AS rules, 1 AS populations
FROM population AS compaction
JOIN run USING (run_id)
LEFT JOIN population AS source ON source.population_id = compaction.source_id
WHERE compaction.source_id IS NOT NULL
ORDER BY compaction.source_id
