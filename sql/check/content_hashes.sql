-- The content hash that is recorded for each population of the $runs.
SELECT name AS run, label, population_id, source_id, content_hash
FROM population JOIN run USING (run_id)
WHERE run_id IN (SELECT unnest($runs::INTEGER[]))
