-- How many rules each of the $compactions removed for each reason. The rules that it kept have an empty reason.
SELECT population_id, reason, count(*) AS rules
FROM verdict
WHERE NOT kept AND population_id IN (SELECT unnest($compactions::INTEGER[]))
GROUP BY ALL
UNION ALL
SELECT population_id, '', rules
FROM population
WHERE list_contains($compactions, population_id)
