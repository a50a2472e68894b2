-- How each population of the $runs came about. A policy that is labelled final was imported, and is its run's own.
SELECT
    population_id, source_id, method, name AS run, name || ':' || label AS reference,
    population.learner = 'policy' AND label <> 'final' AS is_added_policy
FROM population JOIN run USING (run_id)
WHERE run_id IN (SELECT unnest($runs::INTEGER[]))
ORDER BY population_id
