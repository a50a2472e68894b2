-- How much there is to check in each run. The rules of compactions are checked apart.
SELECT name, run_id AS id, coalesce(sum(rules) FILTER (source_id IS NULL), 0)::BIGINT AS rules, count(*) AS populations
FROM run LEFT JOIN population USING (run_id)
GROUP BY name, run_id
ORDER BY run_id
