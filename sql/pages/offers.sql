-- Some populations whose references hold what is $typed, and that have as many attributes as the one $beside.
-- The newest come first, and checkpoints last.
SELECT name || ':' || label AS reference
FROM population JOIN run USING (run_id)
WHERE contains(lower(reference), lower($typed)) AND attributes = coalesce((
    SELECT max(attributes)
    FROM population JOIN run USING (run_id)
    WHERE name = split_part($beside, ':', 1) AND name || ':' || label IN ($beside, $beside || ':final')
), attributes)
ORDER BY label LIKE 'trial-%', population_id DESC
LIMIT 30
