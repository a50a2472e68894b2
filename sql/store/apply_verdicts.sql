-- Give each of the $compactions its rule rows, which are its source's as its verdicts leave them.
INSERT INTO rule BY NAME
SELECT
    r.* REPLACE (
        p.population_id AS population_id,
        coalesce(v.reward, r.reward) AS reward,
        coalesce(v.immediate_reward, r.immediate_reward) AS immediate_reward,
        coalesce(v.reward_b, r.reward_b) AS reward_b,
        coalesce(v.numerosity, r.numerosity) AS numerosity
    )
FROM population AS p
JOIN rule AS r ON r.population_id = p.source_id
LEFT JOIN (
    -- The range lets DuckDB skip the row groups of other verdicts.
    FROM verdict WHERE population_id BETWEEN list_min($compactions) AND list_max($compactions)
) AS v ON v.population_id = p.population_id AND v.rule_no = r.rule_no
WHERE list_contains($compactions, p.population_id) AND v.kept IS NOT false
ORDER BY p.population_id, r.rule_no
